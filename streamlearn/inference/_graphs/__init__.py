"""The solver of factor graphs: the kinds of factor, AD3, and branch and bound."""
