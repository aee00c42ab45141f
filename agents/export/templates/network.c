/* y = x W + b, where `layer` has W row by row and then b. Returns where the next layer starts. */
static const float *affine(const float *layer, const float *x, int inputs, float *y, int outputs) {
    for (int o = 0; o < outputs; o++) y[o] = layer[inputs * outputs + o];
    for (int i = 0; i < inputs; i++)
        for (int o = 0; o < outputs; o++) y[o] += x[i] * layer[i * outputs + o];
    return layer + (inputs + 1) * outputs;
}

{% if embedding %}
/* The mean over a set's members of relu(x W + b). Each slot starts with 1 if it is filled. */
static const float *mean_embedding(const float *layer, const float *set, int slots, int columns, float *y) {
    float member[{{ embedding }}];
    int count = 0;
    for (int o = 0; o < {{ embedding }}; o++) y[o] = 0;
    for (const float *slot = set; slot < set + slots * columns; slot += columns) {
        if (!(slot[0] > 0.5f)) continue;
        affine(layer, slot + 1, columns - 1, member, {{ embedding }});
        for (int o = 0; o < {{ embedding }}; o++) y[o] += fmaxf(member[o], 0);
        count++;
    }
    for (int o = 0; o < {{ embedding }}; o++) y[o] /= count ? count : 1;
    return layer + columns * {{ embedding }};
}

{% endif %}
{% if gru %}
static float sigmoid(float x) { return 1 / (1 + expf(-x)); }

/* A gated recurrent unit, as torch.nn.GRUCell. It moves `h` on, and copies that to `y`. */
static const float *gru(const float *layer, const float *x, int inputs, float *h, float *y) {
    enum { N = {{ gru }} };
    float of_x[3 * N], of_h[3 * N];
    layer = affine(affine(layer, x, inputs, of_x, 3 * N), h, N, of_h, 3 * N);
    for (int i = 0; i < N; i++) {
        float reset = sigmoid(of_x[i] + of_h[i]), keep = sigmoid(of_x[N + i] + of_h[N + i]);
        float fresh = tanhf(of_x[2 * N + i] + reset * of_h[2 * N + i]);
        y[i] = h[i] = fresh + keep * (h[i] - fresh);
    }
    return layer;
}

{% endif %}
{% if head.kind == "categorical" %}
/* The expected return, from the logits of returns that are evenly spaced around 0. */
static float summary(const float *y, int action) {
    const float *logits = y + action * {{ head.count }};
    float highest = logits[0], total = 0, weights = 0;
    for (int i = 1; i < {{ head.count }}; i++) highest = fmaxf(highest, logits[i]);
    for (int i = 0; i < {{ head.count }}; i++) {
        float weight = expf(logits[i] - highest);
        total += weight * (2.0f * i / {{ head.count - 1 }} - 1);
        weights += weight;
    }
    return total / weights;
}
{% elif head.kind == "mixture" %}
/* The mean of the mixture's heaviest component. */
static float summary(const float *y, int action) {
    const float *logits = y + {{ outputs * head.count }};
    int heaviest = 0;
    for (int i = 1; i < {{ head.count }}; i++)
        if (logits[i] > logits[heaviest]) heaviest = i;
    return y[action * {{ head.count }} + heaviest];
}
{% else %}
static float summary(const float *y, int action) { return y[action]; }
{% endif %}

int {{ name }}_act({{ name }}_state *state, const float *observation, float *commands) {
    const float *layer = WEIGHTS{{ " + (long)COPY[state->robot] * " ~ copy_size if "COPY" in tables }};
    float seen[{{ inputs }}], x0[{{ widest }}], x1[{{ widest }}];

{% if "MEAN" in tables %}
    for (int i = 0; i < {{ inputs }}; i++)
        seen[i] = fminf(fmaxf((observation[i] - MEAN[i]) * INV_STD[i], -{{ clip | c_float }}), {{ clip | c_float }});
{% else %}
    for (int i = 0; i < {{ inputs }}; i++) seen[i] = observation[i];
{% endif %}
{% if embedding %}
    const float *encoder = layer + {{ encoder_at }};
{% endif %}
{% for each in slices %}
{% if each.slots %}
    encoder = mean_embedding(encoder, seen + {{ each.start }}, {{ each.slots }}, {{ each.size // each.slots }}, x0 + {{ each.to }});
{% else %}
    for (int i = 0; i < {{ each.size }}; i++) x0[{{ each.to }} + i] = seen[{{ each.start }} + i];
{% endif %}
{% endfor %}
{% if tags %}
    for (int i = 0; i < {{ tags }}; i++) x0[{{ widths[0] - tags }} + i] = i == (int)TAG[state->robot];
{% endif %}

{% for units in widths[1:] %}
{% set x, y = "x" ~ loop.index0 % 2, "x" ~ loop.index % 2 %}
{% if gru and loop.revindex == 2 %}
    layer = gru(layer, {{ x }}, {{ widths[loop.index0] }}, state->memory, {{ y }});
{% else %}
    {{ "layer = " if not loop.last }}affine(layer, {{ x }}, {{ widths[loop.index0] }}, {{ y }}, {{ units }});
{% if not loop.last %}
    for (int i = 0; i < {{ units }}; i++) {{ y }}[i] = {{ "fmaxf(" ~ y ~ "[i], 0)" if activation == "relu" else "tanhf(" ~ y ~ "[i])" }};
{% endif %}
{% endif %}
{% endfor %}
    const float *y = x{{ (widths | length - 1) % 2 }};

{% if is_discrete %}
    int best = 0;
    for (int choice = 1; choice < {{ "(int)CHOICES[state->robot]" if "CHOICES" in tables else outputs }}; choice++)
        if (summary(y, choice) > summary(y, best)) best = choice;
{% if has_behaviours %}
    float chance = uniform(state, {{ purpose }}ULL, state->robot), *spin = state->memory + {{ memory - 1 }};
    *spin = behave(best, {{ parameter | c_float }}, observation, *spin, chance, commands);
{% elif "MOTIONS" in tables %}
    const float *motion = MOTIONS + ({{ "(int)FIRST_MOTION[state->robot] + " if "FIRST_MOTION" in tables }}best) * {{ commands }};
    for (int i = 0; i < {{ commands }}; i++) commands[i] = motion[i];
{% else %}
    (void)commands;
{% endif %}
    state->step++;
    return best;
{% else %}
    for (int i = 0; i < {{ outputs }}; i++) commands[i] = tanhf(summary(y, i));
    state->step++;
    return -1;
{% endif %}
}
