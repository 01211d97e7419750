
// The frame index at a time, for x[2]. The animation repeats every {{ timeline.duration }} seconds.
{{ qualifier }}float {{ name }}_frame(float seconds) {
    // The epsilon prevents rounding down to the previous frame at an exact frame boundary.
    float time = mod(seconds + 0.0001, {{ timeline.duration }});
    float frame = 0.0;
{% for run in timeline.runs %}
    frame += clamp(floor((time - {{ run.start_time }}) / {{ run.frame_duration }}), 0.0, {{ run.frame_count }}.0);
{% endfor %}
    return min(frame, {{ timeline.frame_count - 1 }}.0);
}
