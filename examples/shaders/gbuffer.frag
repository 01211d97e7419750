// A small renderer: a G-buffer of three balls on a disc, and a noisy estimate of the light that
// leaves each pixel, from a soft sun, the sky and one bounce.
uniform float camera_angle;  // around the scene, in radians
uniform int samples;
in vec2 uv;
layout(location = 0) out vec4 position;
layout(location = 1) out vec4 normal;
layout(location = 2) out vec4 albedo;
layout(location = 3) out vec4 light;  // its alpha is 0 where the ray hits nothing

const vec4 SPHERES[3] = vec4[](vec4(0.0, 0.35, 0.0, 0.35), vec4(0.55, 0.2, 0.3, 0.2), vec4(-0.5, 0.16, 0.4, 0.16));
const vec3 COLOURS[3] = vec3[](vec3(0.9, 0.2, 0.1), vec3(0.2, 0.5, 0.9), vec3(0.9, 0.8, 0.2));
const vec3 SUN = vec3(-0.62, 0.62, -0.48), SUNLIGHT = vec3(4.0, 3.5, 2.8), SKY = vec3(0.25, 0.35, 0.55);

struct Hit { bool is_hit; vec3 position, normal, albedo; };

Hit trace_ray(vec3 origin, vec3 direction) {
    float nearest = -origin.y / direction.y;
    vec3 point = origin + nearest * direction;
    vec3 tile = vec3(mod(floor(3.0 * point.x) + floor(3.0 * point.z), 2.0) < 1.0 ? 0.75 : 0.45);
    Hit hit = Hit(direction.y < 0.0 && length(point) < 1.2, point, vec3(0.0, 1.0, 0.0), tile);
    for (int i = 0; i < 3; ++i) {
        vec3 offset = SPHERES[i].xyz - origin;
        float along = dot(offset, direction);
        float discriminant = SPHERES[i].w * SPHERES[i].w - dot(offset, offset) + along * along;
        float hit_distance = along - sqrt(max(discriminant, 0.0));
        if (discriminant > 0.0 && hit_distance > 0.0 && (!hit.is_hit || hit_distance < nearest)) {
            nearest = hit_distance;
            point = origin + hit_distance * direction;
            hit = Hit(true, point, normalize(point - SPHERES[i].xyz), COLOURS[i]);
        }
    }
    return hit;
}

uint state;

float sample_uniform() {
    state = state * 747796405u + 2891336453u;
    uint mixed = (state ^ state >> 16) * 2246822519u;
    return float((mixed ^ mixed >> 13) >> 8) / 16777216.0;
}

vec3 sample_direction() {
    float height = 2.0 * sample_uniform() - 1.0, angle = 6.2831853 * sample_uniform();
    return vec3(sqrt(1.0 - height * height) * vec2(cos(angle), sin(angle)), height);
}

vec3 compute_sunlight(Hit hit) {
    vec3 direction = normalize(SUN + 0.2 * sample_direction());
    bool is_shaded = trace_ray(hit.position + 0.001 * hit.normal, direction).is_hit;
    return is_shaded ? vec3(0.0) : SUNLIGHT * max(dot(hit.normal, direction), 0.0);
}

void main() {
    state = (uint(gl_FragCoord.x) * 7919u + uint(gl_FragCoord.y)) * 104729u + floatBitsToUint(camera_angle);
    vec3 eye = vec3(2.4 * sin(camera_angle), 1.7, 2.4 * cos(camera_angle)), forward = normalize(vec3(0.0, 0.05, 0.0) - eye);
    vec3 right = normalize(cross(forward, vec3(0.0, 1.0, 0.0))), up = cross(right, forward);
    Hit hit = trace_ray(eye, normalize(1.3 * forward + (uv.x - 0.5) * right + 0.75 * (uv.y - 0.5) * up));

    vec3 sum = vec3(0.0);
    for (int i = 0; i < samples; ++i) {
        Hit bounce = trace_ray(hit.position + 0.001 * hit.normal, normalize(hit.normal + sample_direction()));
        sum += compute_sunlight(hit) + (bounce.is_hit ? bounce.albedo * compute_sunlight(bounce) : SKY);
    }
    position = vec4(hit.position, 1.0);
    normal = vec4(hit.normal, 0.0);
    albedo = vec4(hit.albedo, 1.0);
    light = vec4(hit.albedo * sum / float(samples), hit.is_hit);
}
