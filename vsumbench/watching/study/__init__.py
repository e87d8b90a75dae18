"""A user study: raters watch two summaries of a video, and choose one or neither."""
