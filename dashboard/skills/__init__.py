"""Skills as people judge, write and release them. The review inbox and the registry show the same parts."""
