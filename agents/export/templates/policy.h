/* A policy that was made in Swarm, for one robot. It is C99, allocates nothing, and needs only math.h.
 *
 * Call {{ name }}_reset as an episode starts. Then call {{ name }}_act once in each control period,
 * and hold its commands until the next call.
 *
{% for line in about %}
 *{{ " " ~ line if line }}
{% endfor %}
 */
#ifndef {{ NAME }}_H
#define {{ NAME }}_H

#ifdef __cplusplus
extern "C" {
#endif

#define {{ NAME }}_INPUTS {{ inputs }}
#define {{ NAME }}_COMMANDS {{ commands }}
{% if period %}
#define {{ NAME }}_PERIOD {{ period | c_float }} /* seconds */
{% endif %}

typedef struct {
    int robot;
    unsigned long long seed, step;
    float memory[{{ [memory, 1] | max }}];
} {{ name }}_state;

/* `robot` is its index in the team, from 0{{ " to " ~ (agents - 1) if is_tied }}.{{ " It and `seed` decide its random numbers." if has_behaviours else " `seed` is not used." }} */
void {{ name }}_reset({{ name }}_state *state, int robot, unsigned long long seed);

/* Takes the readings as the sensors give them. Returns {{ returns }}. */
int {{ name }}_act({{ name }}_state *state, const float *observation, float *commands);

#ifdef __cplusplus
}
#endif

#endif
