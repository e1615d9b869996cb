"""manual.py TEMPLATE [EMULATOR...] CLRPEEK: prints the man page or a shell's completions.

The commands and options come from the program's help, which it prints from its own tables.
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

# What a shell offers for each word that the help uses for an operand or an option's value.
OFFERS = {
    "PID": {"pids"}, "TARGET": {"pids", "files"}, "OLD": {"pids", "files"}, "FILE": {"files"},
    "ASSEMBLY": {"files"}, "FROM": {"files"}, "DIR": {"folders"}, "COMMAND": {"commands"},
}


@dataclass
class Option:
    letter: str
    name: str
    value: str
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def offer(self) -> str:
        return "".join(OFFERS.get(self.value, set()) & {"files", "folders"})

    @property
    def choices(self) -> list[str]:
        """The help of an option that takes a NAME ends with them: "a, b or c"."""
        found = re.search(r"(\S+, )*\S+ or \S+$", re.sub(r" \(.*?\)", "", self.help))
        return re.split(", | or ", found[0]) if found and self.value == "NAME" else []


@dataclass
class Command:
    name: str
    operands: str
    summary: str
    options: list[Option]

    @property
    def offers(self) -> list[str]:
        words = re.findall("[A-Z]+", re.sub(r"-\w [A-Z]+", "", self.operands))
        offers = {offer for word in words for offer in OFFERS.get(word, ())}
        return sorted(offers - {"folders"} if "files" in offers else offers)


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def read_command(program: Sequence[str], name: str) -> Command:
    usage, _, summary, *rest = output_of(*program, name, "--help").splitlines()
    options = []
    for line in filter(None, rest[rest.index("Options:") + 1:]):
        found = re.fullmatch(r" +(?:-(\w), )?--(\S+) (\S*) +(.*)", line)
        if not found:
            sys.exit(f"manual.py: this line of `{name} --help` is no option: {line}")
        options.append(Option(*found.groups("")))
    return Command(name, usage.partition("[OPTIONS]")[2].strip(), summary, options)


def read_commands(program: Sequence[str]) -> list[Command]:
    listing = output_of(*program, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    return [read_command(program, line.split()[0]) for line in listing.splitlines()]


def roff(text: str) -> str:
    for plain, escaped in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq")]:
        text = text.replace(plain, escaped)
    return r"\&" + re.sub("`(.*?)`", r"\\fB\1\\fR", text)


def man_page(command: Command) -> Iterator[str]:
    yield f'.SS "{roff(f"clrpeek {command.name} {command.operands}".strip())}"'
    yield roff(command.summary)
    for option in command.options:
        value = rf" \fI{option.value}\fR" if option.value else ""
        yield ".TP"
        yield rf"\fB{roff(', '.join(option.spellings))}\fR{value}"
        yield roff(option.help)


def bash(command: Command) -> Iterator[str]:
    spellings = " ".join(word for option in command.options for word in option.spellings)
    values = " ".join(f"[{word}]='{option.offer or ' '.join(['words', *option.choices])}'"
                      for option in command.options if option.value for word in option.spellings)
    yield f"    {command.name})"
    yield f"        options='{spellings}'"
    yield f"        offers='{' '.join(command.offers)}' values=({values}) ;;"


def zsh(command: Command) -> Iterator[str]:
    actions = {"files": "_files", "folders": "_files -/"}
    yield f"    {command.name}) specs=("
    for option in command.options:
        meaning = re.sub(r"[][:\\]", r"\\\g<0>", option.help)
        action = f"({' '.join(option.choices)})" if option.choices else actions.get(option.offer)
        for word in option.spellings:
            joint = ("=" if word.startswith("--") else "+") if option.value else ""
            value = f":{option.value}:{action or ' '}" if option.value else ""
            yield "        " + shlex.quote(f"*{word}{joint}[{meaning}]{value}")
    yield f"    ) offers=({' '.join(command.offers)}) ;;"


def fish(command: Command) -> Iterator[str]:
    actions = {"files": "-F", "folders": "-a '(__fish_complete_directories)'",
               "pids": "-a '(__clrpeek_pids)'", "commands": "-a '(__clrpeek_launched)'"}
    yield (f"complete -c clrpeek -n '__clrpeek_in; or __clrpeek_in help' -a {command.name} "
           f"-d {shlex.quote(command.summary)}")
    start = f"complete -c clrpeek -n '__clrpeek_in {command.name}'"
    yield from (f"{start} {actions[offer]}" for offer in command.offers)
    for option in command.options:
        words = [start, "-l", option.name, "-d", shlex.quote(option.help)]
        words += ["-s", option.letter] if option.letter else []
        if option.value:
            words += ["-r" if option.offer == "files" else "-x",
                      actions.get(option.offer, f"-a '{' '.join(option.choices)}'")]
        yield " ".join(words)


def main(template: str, *program: str) -> None:
    writers = {"clrpeek.1": man_page, "clrpeek": bash, "_clrpeek": zsh, "clrpeek.fish": fish}
    write = writers[Path(template).stem]
    commands = read_commands(program)
    parts = {
        "VERSION": output_of(*program, "--version").strip(),
        "NAMES": " ".join(command.name for command in commands),
        "SUMMARIES": "\n".join(" " * 8 + shlex.quote(f"{command.name}:{command.summary}")
                               for command in commands),
        "COMMANDS": "\n".join(line for command in commands for line in write(command)),
    }
    sys.stdout.write(re.sub("@([A-Z]+)@", lambda name: parts[name[1]], Path(template).read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
