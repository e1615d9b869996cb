"""Writes C functions that print every field of the public records, and all that they point to.

They are made from the headers, so that the comparisons of questions.c miss no field.
Usage: record_printers.py HEADER_FOLDER DEPFILE
"""

import re
import sys
from pathlib import Path
from typing import Iterator

Field = tuple[str, int, str]  # the base type, how many stars, the name


def fields_of(body: str) -> Iterator[Field]:
    for declaration in re.sub(r"\bconst\b", "", body).split(";"):
        found = re.fullmatch(r"\s*((?:struct |enum )?\s*\w+)([\s*\w,]+)", declaration)
        for each in found[2].split(",") if found else []:
            yield " ".join(found[1].split()), each.count("*"), each.strip("* \n")


def print_value(base: str, stars: int, name: str, value: str, records: dict[str, str]) -> str:
    record = base.removeprefix("struct ")
    if record in records and stars <= 1:
        return f'print_{record}(printer, "{name}", {"" if stars else "&"}{value});'
    if (base, stars) == ("char", 1):
        return f'print_text(printer, "{name}", {value});'
    if stars:
        return f'print_number(printer, "{name}", {value} != NULL);'
    return f'print_bytes(printer, "{name}", &{value}, sizeof({value}));'


def print_fields(fields: list[Field], records: dict[str, str]) -> Iterator[str]:
    """A list's length is the first size_t after it."""
    for index, (base, stars, name) in enumerate(fields):
        counts = [later[2] for later in fields[index:] if later[:2] == ("size_t", 0)]
        if counts and (stars == 2 or (stars == 1 and re.fullmatch(r"u?int\d+_t", base))):
            yield f"for (size_t i = 0; record->{name} && i < record->{counts[0]}; i++)"
            yield "    " + print_value(base, stars - 1, name, f"record->{name}[i]", records)
        else:
            yield print_value(base, stars, name, f"record->{name}", records)


def main(folder: str, depfile: str) -> None:
    headers = [path for path in sorted(Path(folder).glob("*.h")) if path.name != "embed.h"]
    escaped = [str(path).replace(" ", "\\ ") for path in headers]
    Path(depfile).write_text(f"tests/drivers/record_printers.inc: {' '.join(escaped)}\n")
    code = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    records = {name: body for name, body in re.findall(r"^struct (\w+) \{(.*?)^\};", code,
                                                       re.S | re.M)
               if not name.endswith("_options")}
    heads = {name: f"CP_UNUSED static void print_{name}(struct printer *printer, const char *name, "
                   f"const struct {name} *record)" for name in records}
    print(*(head + ";" for head in heads.values()), sep="\n")
    for name, body in records.items():
        lines = ["if (!enter(printer, name, record))", "    return;",
                 *print_fields(list(fields_of(body)), records), "printer->depth--;"]
        print(heads[name], "{", *("    " + line for line in lines), "}", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
