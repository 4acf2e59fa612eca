"""Refitting a policy's weights to labelled questions, and judging the result on questions that it has not seen."""
