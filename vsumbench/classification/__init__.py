"""Judging summaries by whether a classifier still recognises the video's class (SSPVS paper, section 4)."""
