{% import "generators/inline.jinja" as inline %}
{% set N, M = network.inputs, network.outputs %}
{% set X, Y = ops.chain[0].group_count, ops.chain[-1].group_count %}
{% set label_columns = 1 if layout.has_class else M %}
// Trains a network of {{ network.size }} parameters, {{ provenance }}, in a GLSL TOP.
//
// The TOP    {{ state_texel_count + 1 }} x 1 pixels (Custom Resolution), 32-bit float (RGBA)
// Input 0    a Feedback TOP of the same size and format, whose Target TOP is this TOP
// Input 1    the examples' x, {{ X }} pixel(s) each, in RGBA order
// Input 2    their {{ "class indices, in the red of one pixel each" if layout.has_class else "y, %d pixel(s) each, in RGBA order" % ((M + 3) // 4) }}
{% for line in legend %}
// {{ line }}
{% endfor %}

// Set these on the Vectors page.
uniform float uLearningRate;  // the model's own is {{ "%g" % learning_rate }}
uniform float uReset;         // 1 goes back to the exported weights and a fresh optimizer
uniform float uBatchSize;     // 0 means all examples, up to {{ max_batch_size }}
uniform float uSteps;         // steps a frame; 0 means 1
uniform float uPredict;       // 1 in a second TOP: input 0 is the trainer, input 1 the x to predict

layout(location = 0) out vec4 fragColor;

// The library's own training code follows. It reads the examples through the functions after it.
{{ training_source }}
// The state is the weights, then the optimizer's moments, then the step counter: (steps done / 65536,
// the remainder, RUNNING, 0). Anything else in input 0 means that training has not started.
const int COUNTER_INDEX = {{ state_texel_count }};
const float RUNNING = 27182.0;
const vec4 INITIAL_WEIGHTS[{{ initial_weights | length }}] = vec4[](
    {{ initial_weights | join(",\n    ") }});
const vec4 CONSTANTS[{{ constants | length }}] = vec4[](
    {{ constants | join(",\n    ") }});
bool is_running, is_in_order;

#if defined(TD_NUM_2D_INPUTS) && TD_NUM_2D_INPUTS < 3
#define LABELS sTD2DInputs[1]
#else
#define LABELS sTD2DInputs[2]
#endif

int count_pixels(sampler2D table) { return textureSize(table, 0).x * textureSize(table, 0).y; }

vec4 fetch_pixel(sampler2D table, int index) {
    int width = textureSize(table, 0).x;
    return texelFetch(table, ivec2(index % width, index / width), 0);
}

void load_state() {
{% for array in ["w", "moment0", "moment1"][:1 + moment_count] %}
{% set first = loop.index0 * network.texels %}
{% for t in range(network.texels) %}
    {{ array }}[{{ t }}] = is_running ? fetch_pixel(sTD2DInputs[0], {{ first + t }}) : {{ "INITIAL_WEIGHTS[%d]" % t if array == "w" else "vec4(0.0)" }};
{% endfor %}
{% endfor %}
    c = CONSTANTS;
}

float fetch_data_column(int row, int column) {
    if (column < {{ N }}) return fetch_pixel(sTD2DInputs[1], row * {{ X }} + column / 4)[column % 4];
    if (column == {{ layout.weight_column }}) return 1.0;
    int label = min(column - {{ layout.weight_column + 1 }}, {{ label_columns - 1 }});
    return fetch_pixel(LABELS, row * {{ (label_columns + 3) // 4 }} + label / 4)[label % 4];
}

vec4 fetch_row_texel(int row, int texel) {
    return vec4(fetch_data_column(row, 4 * texel), fetch_data_column(row, 4 * texel + 1),
                fetch_data_column(row, 4 * texel + 2), fetch_data_column(row, 4 * texel + 3));
}

int get_row_at(int position) { return is_in_order ? position : shuffle_position(position); }

// An example's outputs fill {{ Y }} pixel(s).
vec4 predict_pixel(int pixel) {
    int row = pixel / {{ Y }};
{% for op in ops.chain %}
{{ inline.compute_on_row(code, op) -}}
{% endfor %}
{% if M % 4 %}
    {{ code.value(ops.chain[-1], Y - 1) }}.a = 1.0;
{% endif %}
    return {{ code.value(ops.chain[-1], "pixel %% %d" % Y) }};
}

vec4 compute_next_state(int pixel, vec4 step_counter) {
    int example_count = min(count_pixels(sTD2DInputs[1]) / {{ X }}, count_pixels(LABELS) / {{ (label_columns + 3) // 4 }});
    if (uReset > 0.5 || example_count == 0) {
        return pixel < {{ network.texels }} ? INITIAL_WEIGHTS[pixel] : vec4(0.0);
    }
    rows = example_count;
    shuffle_bits = int(floatBitsToUint(float(rows)) >> 23) - 127;
    lr = uLearningRate;
    int batch = min(uBatchSize < 1.0 ? rows : int(uBatchSize), min(rows, {{ max_batch_size }}));
    is_in_order = batch == rows;
    uint steps_per_epoch = uint((rows + batch - 1) / batch);
    uint step_index = is_running ? uint(step_counter.x) << 16 | uint(step_counter.y) : 0u;
    uint end_step = step_index + uint(clamp(int(uSteps), 1, {{ loop_budget }} / (batch + 3)));
    if (pixel >= COUNTER_INDEX) return vec4(end_step >> 16, end_step & 0xffffu, RUNNING, 0.0);

    vec2 metrics;
    for (; step_index < end_step; ++step_index) {
        uint key = derive_epoch_key(step_index / steps_per_epoch);
        prepare_shuffle(key);
        int first = int(step_index % steps_per_epoch) * batch, end = min(first + batch, rows);
        metrics = vec2(0.0);
        clear_gradient();
        for (int at = first; at < end; ++at) learn(at, key, 1.0 / float(end - first), metrics);
        descend(step_index);
    }
    {{ lane("w", network.cost_index) }} = metrics.x;
{% for array in ["w", "moment0", "moment1"][:1 + moment_count] %}
{% set first = loop.index0 * network.texels %}
{% for t in range(network.texels) %}
    if (pixel == {{ first + t }}) return {{ array }}[{{ t }}];
{% endfor %}
{% endfor %}
    return vec4(0.0);
}

void main() {
{% for assignment in assignments %}
    {{ assignment }};
{% endfor %}
    vec4 step_counter = count_pixels(sTD2DInputs[0]) > COUNTER_INDEX ? fetch_pixel(sTD2DInputs[0], COUNTER_INDEX) : vec4(0.0);
    is_running = step_counter.z == RUNNING;
    load_state();
    int pixel = int(gl_FragCoord.y) * int(uTDOutputInfo.res.z) + int(gl_FragCoord.x);
    fragColor = TDOutputSwizzle(uPredict > 0.5 ? predict_pixel(pixel) : compute_next_state(pixel, step_counter));
}
