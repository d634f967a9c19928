"""Writes the table target's seeds into the folder given: `python table_seeds.py FOLDER`."""

import sys
from pathlib import Path

SEEDS = [b"-12.5\n", b"1.25e-3,text,42\r\n", b'a,"b\r\n""c""",d\n , \n\re,"f', b"0.1234567891"]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(SEEDS):
        (folder / f"table-{number}").write_bytes(bytes([12, len(text) // 2]) + text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
