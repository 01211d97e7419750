// factor^(steps done / every), continuous or stepwise.
uniform float schedule_log_factor, schedule_every;
uniform bool schedule_staircase;

float schedule(float steps_done) {
    // Adding 0.5 keeps the division's rounding from missing an interval's boundary.
    float intervals = floor((steps_done + 0.5) / schedule_every);
    return exp(schedule_log_factor * (schedule_staircase ? intervals : steps_done / schedule_every));
}
