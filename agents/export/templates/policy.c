/* Written by `swarm export`. {{ name }}.h says how to use it. */
#include <math.h>

#include "{{ name }}.h"

{% for table_name, values in tables.items() %}
static const float {{ table_name }}[] = {
{% for row in values | map("c_float") | batch(6) %}
    {{ row | join(", ") }},
{% endfor %}
};

{% endfor %}
void {{ name }}_reset({{ name }}_state *state, int robot, unsigned long long seed) {
    state->robot = robot;
    state->seed = seed;
    state->step = 0;
    for (int i = 0; i < {{ [memory, 1] | max }}; i++) state->memory[i] = 0;
}

{% if has_behaviours %}
{% include "behaviours.c" %}

{% endif %}
{% include body %}
