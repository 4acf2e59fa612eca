"""Skills as Agent Skills folders, each of which holds a SKILL.md. docs/skill-folders.md describes the format."""
