// y = z / (1 + |z|)
float softsign_value(float z) { return z / (1.0 + abs(z)); }
float softsign_derivative(float y) { return (1.0 - abs(y)) * (1.0 - abs(y)); }
