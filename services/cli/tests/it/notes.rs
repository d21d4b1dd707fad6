//! Release notes reach every update dialog as text, and nothing hidden comes with them.
