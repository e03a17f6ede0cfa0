"""The views: quick models that score each training row without having seen its label."""
