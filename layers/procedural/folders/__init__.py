"""Skills as Agent Skills folders, each of which holds a SKILL.md. docs/formats.md describes the format."""
