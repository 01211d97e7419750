// A linear warm-up, then half a cosine period from 1 down to the final factor.
uniform float schedule_steps, schedule_warmup, schedule_final;

float schedule(float steps_done) {
    float progress = min((steps_done - schedule_warmup) / (schedule_steps - schedule_warmup), 1.0);
    float decay = mix(schedule_final, 1.0, 0.5 + 0.5 * cos(3.14159265 * progress));
    return steps_done < schedule_warmup ? (steps_done + 1.0) / schedule_warmup : decay;
}
