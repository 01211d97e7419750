// The distance in the camera's units, in which the shape's box just fits in the unit ball.
float {{ name }}_get_distance(vec3 point) {
    return {{ vector_name }}(vec3({{ view.centre | join(", ") }}) + {{ view.radius }} * point) / {{ view.radius }};
}

// The shape, lit and rotating about its {{ view.up_axis }} axis.
vec4 {{ name }}_render(vec2 uv, vec2 size, float time) {
    float camera_angle = 0.6 + 0.5 * time;
    vec3 axis = {{ "vec3(0.0, 0.0, 1.0)" if view.up_axis == "z" else "vec3(0.0, 1.0, 0.0)" }};
    vec3 right = vec3(cos(camera_angle), 0.0, 0.0) + cross(axis, vec3(sin(camera_angle), 0.0, 0.0));
    vec3 back = 0.5 * axis + 0.8660254 * cross(right, axis);
    vec3 up = cross(back, right);
    vec2 screen = (2.0 * uv - 1.0) * size / min(size.x, size.y);
    vec3 eye = 3.0 * back;
    vec3 ray = normalize(screen.x * right + screen.y * up - 3.0 * back);
    vec4 background_colour = vec4(mix(vec3(0.09, 0.1, 0.13), vec3(0.2, 0.24, 0.31), uv.y), 1.0);

    // The network is not trained outside its bounding box, so the ray is clipped to it.
    vec3 corner = 0.5 * (vec3({{ view.maximum | join(", ") }}) - vec3({{ view.minimum | join(", ") }})) / {{ view.radius }};
    vec3 inverse_ray = 1.0 / max(abs(ray), 1.0e-6);
    vec3 centre_distances = -eye * (2.0 * step(0.0, ray) - 1.0) * inverse_ray;
    vec3 entries = centre_distances - corner * inverse_ray;
    vec3 exits = centre_distances + corner * inverse_ray;
    float ray_length = max(entries.x, max(entries.y, entries.z));
    float end = min(exits.x, min(exits.y, exits.z));

    // The last four samples are the corners of a tetrahedron at the surface, which give the normal.
    // They share the march's loop, so that the network is compiled only once.
    int corner_index = -1;  // while marching
    vec3 normal = vec3(0.0);
    for (int k = 0; k < {{ max_march_steps + 4 }}; k++) {
        if (ray_length > end || corner_index == 4) {
            break;
        }
        vec2 signs = vec2(corner_index < 2 ? 1.0 : -1.0, 1.0 - 2.0 * mod(float(corner_index), 2.0));
        vec3 offset = corner_index < 0 ? vec3(0.0) : vec3(signs, signs.x * signs.y);
        float signed_distance = {{ name }}_get_distance(eye + ray_length * ray + 0.004 * offset);
        normal += offset * signed_distance;
        if (corner_index < 0) {
            ray_length += 0.9 * signed_distance;
        }
        if (corner_index >= 0 || abs(signed_distance) < 0.001 || k == {{ max_march_steps - 1 }}) {
            corner_index++;
        }
    }
    if (ray_length > end) {
        return background_colour;
    }

    normal = normalize(normal);
    vec3 light_direction = normalize(0.6 * back + 0.7 * up - 0.5 * right);
    float diffuse = max(dot(normal, light_direction), 0.0);
    float specular_term = pow(max(dot(normal, normalize(light_direction - ray)), 1.0e-6), 40.0);
    vec3 colour = vec3(0.85, 0.42, 0.14) * (0.08 + 0.05 * dot(normal, axis) + 0.85 * diffuse) + 0.25 * specular_term;
    return vec4(sqrt(colour), 1.0);
}
