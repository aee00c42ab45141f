/* SplitMix64's finaliser. A random number is a hash of the seed, the step and its own index. */
static unsigned long long mix(unsigned long long z) {
    z += 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

static float uniform(const {{ name }}_state *state, unsigned long long purpose, int index) {
    unsigned long long key = mix(mix(state->seed) ^ (state->step << 32) ^ purpose);
    return ((float)(mix(key + (unsigned long long)index * 0x9E3779B97F4A7C15ULL) >> 41) + 0.5f) / 8388608;
}

enum { EXPLORATION, STOP, PHOTOTAXIS, ANTI_PHOTOTAXIS, ATTRACTION, REPULSION };
enum { PROXIMITY = 0, LIGHT = 8, GROUND = 16, HEARD = 19, PROJECTIONS = 20 };

typedef struct { float ahead, left; } vector;

static float length_of(vector v) { return sqrtf(v.ahead * v.ahead + v.left * v.left); }

static vector scaled(vector v, float factor) {
    vector result = {factor * v.ahead, factor * v.left};
    return result;
}

/* The sum of eight readings along their sensors' directions. */
static vector summed(const float *readings) {
    vector sum = {0, 0};
    for (int i = 0; i < 8; i++) {
        sum.ahead += readings[i] * COS[i];
        sum.left += readings[i] * SIN[i];
    }
    return sum;
}

static float twice_atanh(float x) {
    x = fminf(fmaxf(x, 0), 0.9999999f);
    return logf((1 + x) / (1 - x));
}

/* The direction of the light, or 0 in the dark. */
static vector light(const float *observation) {
    float brightest = 0;
    vector sum = summed(observation + LIGHT);
    for (int i = 0; i < 8; i++) brightest = fmaxf(brightest, observation[LIGHT + i]);
    return scaled(sum, brightest > 0.2f ? 1 / fmaxf(length_of(sum), 1e-9f) : 0);
}

/* The range-and-bearing vector, from its four projections. */
static vector neighbours(const float *observation) {
    const float *on = observation + PROJECTIONS;
    float front_left = on[0] - on[2], back_left = on[1] - on[3];
    vector v = {0.70710678f * (front_left - back_left), 0.70710678f * (front_left + back_left)};
    return scaled(v, twice_atanh(length_of(v)) / fmaxf(length_of(v), 1e-9f));
}

/* Sets the wheels. Returns how many steps an explorer still has to spin, anticlockwise above 0. */
static float behave(int behaviour, float parameter, const float *observation, float spin, float chance, float *wheels) {
    vector p = summed(observation + PROXIMITY), w;
    float alpha = floorf(parameter), avoidance = behaviour == ATTRACTION ? 6 : 5;
    p = scaled(p, 1 / fmaxf(length_of(p), 1));
    wheels[0] = wheels[1] = behaviour != STOP;
    if (behaviour == STOP) return 0;
    if (behaviour == EXPLORATION && spin != 0) {
        wheels[1] = spin > 0 ? 1 : -1;
        wheels[0] = -wheels[1];
        return spin - wheels[1];
    }
    if (behaviour == EXPLORATION) {
        if (p.ahead < 0 || length_of(p) < 0.1f) return 0;
        return (p.left < 0 ? 1 : -1) * fmaxf(floorf(chance * parameter), 1);
    }
    if (behaviour == ATTRACTION || behaviour == REPULSION)
        w = scaled(neighbours(observation), behaviour == ATTRACTION ? alpha : -alpha * alpha);
    else
        w = scaled(light(observation), behaviour == PHOTOTAXIS ? 1 : -1);
    w.ahead -= avoidance * p.ahead;
    w.left -= avoidance * p.left;
    if (length_of(w) >= 0.1f) wheels[w.left > 0 ? 0 : 1] = w.ahead / length_of(w);
    return 0;
}
