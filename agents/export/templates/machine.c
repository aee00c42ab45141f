/* MACHINE has the number of states, and then each state, which ends with its four exits. */
enum { TARGET, CONDITION, CHANCE, COUNT, STEEPNESS, EXIT_SIZE };
enum { BEHAVIOUR, TAU, ATTRACTION_ALPHA, REPULSION_ALPHA, EXITS, FIRST_EXIT, STATE_SIZE = FIRST_EXIT + 4 * EXIT_SIZE };
enum { BLACK, GREY, WHITE, NEIGHBOURS, FEW_NEIGHBOURS, FIXED };
enum { CURRENT, HAS_RUN, SPIN, BLACKS, WHITES = BLACKS + 5 }; /* the memory */

/* BLACK or WHITE if over ten of the last fifteen readings of the floor are, and else GREY. */
static int vote(const float *ground, float *memory) {
    float black = 0, white = 0;
    for (int age = 4; age > 0; age--) {
        black += memory[BLACKS + age] = memory[BLACKS + age - 1];
        white += memory[WHITES + age] = memory[WHITES + age - 1];
    }
    black += memory[BLACKS] = (ground[0] < 0.03f) + (ground[1] < 0.03f) + (ground[2] < 0.03f);
    white += memory[WHITES] = (ground[0] > 0.85f) + (ground[1] > 0.85f) + (ground[2] > 0.85f);
    return black > 10 ? BLACK : white > 10 ? WHITE : GREY;
}

static float chance_of(const float *way_out, int ground, const float *observation) {
    int condition = (int)way_out[CONDITION];
    if (condition == NEIGHBOURS || condition == FEW_NEIGHBOURS) {
        float heard = floorf(twice_atanh(observation[HEARD]) + 0.5f);
        float crowded = 1 / (1 + expf(fminf(way_out[STEEPNESS] * (way_out[COUNT] - heard), 80)));
        return condition == NEIGHBOURS ? crowded : 1 - crowded;
    }
    return condition == FIXED || condition == ground ? way_out[CHANCE] : 0;
}

int {{ name }}_act({{ name }}_state *state, const float *observation, float *commands) {
    float *memory = state->memory, random[6];
    int states = (int)MACHINE[0], current = (int)memory[CURRENT], fired[4], count = 0;
    const float *own = MACHINE + 1 + current * STATE_SIZE;
    int behaviour = (int)own[BEHAVIOUR], ground = vote(observation + GROUND, memory);
    float parameter = own[behaviour == EXPLORATION ? TAU : behaviour == ATTRACTION ? ATTRACTION_ALPHA : REPULSION_ALPHA];

    for (int i = 0; i < 6; i++) random[i] = uniform(state, {{ purpose }}ULL, 6 * state->robot + i);
    memory[SPIN] = behave(behaviour, parameter, observation, memory[SPIN], random[0], commands);

    /* No exit is tried in a state's first step. Of those that fire, each is as likely to win. */
    for (int i = 0; memory[HAS_RUN] != 0 && states > 1 && i < (int)own[EXITS]; i++)
        if (random[2 + i] < chance_of(own + FIRST_EXIT + i * EXIT_SIZE, ground, observation)) fired[count++] = i;
    memory[HAS_RUN] = 1;
    if (count) {
        int rank = (int)(random[1] * count), way_out = fired[rank < count ? rank : count - 1];
        int target = (int)own[FIRST_EXIT + way_out * EXIT_SIZE + TARGET] % (states > 1 ? states - 1 : 1);
        memory[CURRENT] = target + (target >= current); /* a target counts the other states only */
        memory[HAS_RUN] = memory[SPIN] = 0;
    }
    state->step++;
    return (int)memory[CURRENT];
}
