"""The two ways to learn the weights: by sums of quadratics, and by FTRL's gradient steps."""
