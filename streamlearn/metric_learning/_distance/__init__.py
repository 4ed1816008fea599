"""The distance: a spectrum, the rules that move it, and the scaling of rows before it."""
