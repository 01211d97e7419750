float schedule(float steps_done) { return 1.0; }
