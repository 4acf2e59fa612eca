#!/usr/bin/env python
from memoryhub.cli import main

if __name__ == "__main__":
    main()
