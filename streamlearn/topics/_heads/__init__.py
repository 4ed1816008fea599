"""Max-margin predictors on topic shares, learned by passive-aggressive steps."""
