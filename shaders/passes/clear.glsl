void run(int fragment) {
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = vec4(0.0);
{% endfor %}
}
