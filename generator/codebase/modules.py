"""What one Python file imports, which programs it starts, and whether importing it sets work going."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

_STARTS_PROGRAM = re.compile(
    r"(subprocess|sp)\.(run|call|check_call|check_output|Popen|getoutput)|check_call|check_output|Popen"
    r"|os\.(system|popen|exec[lv]pe?)|(asyncio\.)?create_subprocess_(exec|shell)"
)
#: The functions with which training, serving and downloading begin, by the last part of their names.
_WORK = re.compile(
    r"_?(main|train|training|fit|serve|serve_forever|launch|Fire|backward|parse_args|parse_known_args|input"
    r"|\w*download\w*|from_pretrained|load_dataset|load_model|urlretrieve|urlopen|load_state_dict_from_url"
    r"|train_(model|loop|epoch)|run_training)"
)
_WORK_BY_FULL_NAME = re.compile(r"(app|uvicorn|asyncio|trainer)\.run|requests\.(get|post)|torch\.hub\.load|os\.system")
#: What `os.name`, `sys.platform` and `platform.system()` give on Windows and macOS, and what code calls such a flag.
_OTHER_SYSTEM = re.compile(r"(?i)nt|win|win32|windows|cygwin|darwin")
_OTHER_SYSTEM_FLAG = re.compile(r"(?i)_*((is|on)_?)?(windows|win32|macos|darwin)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Import(NamedTuple):
    #: With a dot at its start for each level of a relative import.
    module: str
    #: What `from MODULE import` names.
    names: tuple[str, ...]
    line: int
    #: False where the code gets by without it: in a function, under a condition, or with its failure caught.
    is_needed: bool


class Program(NamedTuple):
    name: str
    line: int
    #: False where the code first looks for it, catches its failure, or only spells out a command line.
    is_needed: bool


@dataclass
class Module:
    path: Path
    imports: list[Import] = field(default_factory=list)
    #: Those that it cannot do without once it is run as a program, though it can be imported without them.
    imports_when_run: list[Import] = field(default_factory=list)
    programs: list[Program] = field(default_factory=list)
    #: It has `if __name__ == "__main__"`.
    has_main_guard: bool = False
    changes_search_path: bool = False
    #: The first line that would train, serve or download as soon as the file is imported.
    work_line: int | None = None


def parse(path: Path) -> ast.Module | None:
    """Parses a file. None if it cannot be read, or is not valid in this Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, OSError, RecursionError, MemoryError):
        return None


def read_module(path: Path) -> Module:
    """Reads a file. One that cannot be parsed says nothing."""
    tree = parse(path)
    if tree is None:
        return Module(path)
    nodes = list(ast.walk(tree))
    return Module(
        path,
        imports=list(_imports(tree.body, is_needed=True)),
        imports_when_run=[each for each in _imports(_statements_when_run(tree), is_needed=True) if each.is_needed],
        programs=_programs(list(_nodes_on_linux(tree))),
        has_main_guard=any(map(_is_main_guard, tree.body)),
        changes_search_path=any(isinstance(x, ast.Attribute) and dotted_name(x) == "sys.path" for x in nodes),
        work_line=_work_line(tree),
    )


def dotted_name(node: ast.AST) -> str:
    """Spells `a.b.c`. A part that is no name, such as a call, is left empty."""
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def literal(node: ast.AST | None) -> object:
    """The value of a literal. None for any other expression."""
    try:
        return ast.literal_eval(node) if isinstance(node, ast.expr) else None
    except (ValueError, TypeError, RecursionError):
        return None


def _is_main_guard(node: ast.AST) -> bool:
    if not (isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.Eq)):
        return False
    return "__name__" in map(dotted_name, [node.test.left, *node.test.comparators])


def _imports(statements: Iterable[ast.AST], is_needed: bool) -> Iterator[Import]:
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (Import(alias.name, (), node.lineno, is_needed) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = tuple(alias.name for alias in node.names)
            yield Import("." * node.level + (node.module or ""), names, node.lineno, is_needed)
        elif not isinstance(node, ast.expr):
            yield from _imports(ast.iter_child_nodes(node), is_needed and _cannot_do_without(node))


def _cannot_do_without(block: ast.AST) -> bool:
    """Whether the imports in a block happen whenever it is reached, and their failure stops the program."""
    if isinstance(block, ast.Try):
        return all(_gives_up(handler) or _imports_again(handler, block) for handler in block.handlers)
    if isinstance(block, ast.With):
        return not any("suppress" in ast.dump(item) or "import" in ast.dump(item).lower() for item in block.items)
    return isinstance(block, ast.ClassDef)


def _statements_when_run(tree: ast.Module) -> list[ast.stmt]:
    """The statements under the main guard and in `main`, with those of the file's functions that they always call."""
    functions = {node.name: node.body for node in tree.body if isinstance(node, _FUNCTIONS)}
    statements = [each for node in tree.body if isinstance(node, ast.If) and _is_main_guard(node) for each in node.body]
    statements += functions.pop("main", [])
    for statement in statements:  # It grows as it is read.
        if isinstance(statement, (ast.Expr, ast.Assign, ast.Return)) and isinstance(statement.value, ast.Call):
            statements += functions.pop(dotted_name(statement.value.func), [])
    return statements


def _gives_up(handler: ast.ExceptHandler) -> bool:
    """Whether a handler ends by raising an error, or by exiting."""
    last = handler.body[-1]
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call):
        return dotted_name(last.value.func) in ("sys.exit", "exit")
    return isinstance(last, ast.Raise)


def _imports_again(handler: ast.ExceptHandler, block: ast.Try) -> bool:
    """Whether a handler ends by repeating the import that failed, as code does that installs its own packages."""
    last = handler.body[-1]
    return isinstance(last, (ast.Import, ast.ImportFrom)) and ast.dump(last) == ast.dump(block.body[0])


def _nodes_on_linux(tree: ast.Module) -> Iterator[ast.AST]:
    """Walks a tree in the order of `ast.walk`, but not into the branches for Windows and macOS."""
    pending: list[ast.AST] = [tree]
    for node in pending:  # It grows as it is read.
        yield node
        holds = _holds_on_linux(node.test) if isinstance(node, ast.If) else None
        if isinstance(node, ast.If) and holds is not None:
            pending += node.body if holds else node.orelse
        else:
            pending += ast.iter_child_nodes(node)


def _holds_on_linux(condition: ast.expr) -> bool | None:
    """The value that a test for Windows or macOS has on Linux. None for any other condition."""
    if isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not):
        holds = _holds_on_linux(condition.operand)
        return None if holds is None else not holds
    if isinstance(condition, ast.BoolOp):
        parts = {_holds_on_linux(part) for part in condition.values}
        deciding = isinstance(condition.op, ast.Or)  # One true part decides `or`, and one false part `and`.
        if deciding in parts:
            return deciding
        return None if None in parts else not deciding
    if isinstance(condition, ast.Compare) and _names_other_system(condition):
        return isinstance(condition.ops[0], (ast.NotEq, ast.NotIn))
    name = dotted_name(condition.func if isinstance(condition, ast.Call) else condition).rpartition(".")[2]
    if _OTHER_SYSTEM_FLAG.fullmatch(name) or (name == "startswith" and _names_other_system(condition)):
        return False
    return None


def _names_other_system(condition: ast.expr) -> bool:
    """Whether a condition asks for the system's name, and all the names in it are of Windows or macOS."""
    parts = list(ast.walk(condition))
    texts = [text for text in map(literal, parts) if isinstance(text, str)]
    asks = any(dotted_name(part) in ("os.name", "sys.platform", "platform.system", "platform") for part in parts)
    return asks and bool(texts) and all(map(_OTHER_SYSTEM.fullmatch, texts))


def _programs(nodes: list[ast.AST]) -> list[Program]:
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
    sought = [call for call in calls if dotted_name(call.func) in ("shutil.which", "which")]
    starts = [call for call in calls if _STARTS_PROGRAM.fullmatch(dotted_name(call.func))]
    found = [Program(_first_word(call.args[0]), call.lineno, False) for call in sought]
    optional = {program.name for program in found}
    for call in starts:
        name = _first_word(_assigned(call.args[0], nodes))
        found.append(Program(name, call.lineno, name not in optional and not _is_caught(call, nodes)))
    # Many projects start their programs through a helper of their own.
    for node in nodes:
        if isinstance(node, (ast.List, ast.JoinedStr)) and re.match(r"[\w-]+ -", _leading_text(node)):
            found.append(Program(_first_word(node), node.lineno, False))
    return [program for program in found if program.name]


def _is_caught(call: ast.Call, nodes: list[ast.AST]) -> bool:
    """Whether the code goes on if this call finds no program."""
    for block in nodes:
        if isinstance(block, ast.Try) and any(call in ast.walk(statement) for statement in block.body):
            for handler in block.handlers:
                caught = ast.dump(handler.type) if handler.type else "Exception"
                if re.search("Exception|OSError|FileNotFoundError", caught) and not _gives_up(handler):
                    return True
    return False


def _assigned(value: ast.expr, nodes: list[ast.AST]) -> ast.expr:
    """For a variable, the expression that was last assigned to it above this line."""
    if not isinstance(value, ast.Name):
        return value
    earlier = [
        node
        for node in nodes
        if isinstance(node, ast.Assign) and node.lineno <= value.lineno and dotted_name(node.targets[0]) == value.id
    ]
    return max(earlier, key=lambda node: node.lineno).value if earlier else value


def _leading_text(node: ast.AST) -> str:
    """As much of a command's start as is written out. `?` stands for a part that is computed."""
    if isinstance(node, (ast.List, ast.Tuple)):
        return " ".join(map(_leading_text, node.elts[:2]))
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_leading_text, node.values))
    if isinstance(node, ast.BinOp):
        return _leading_text(node.left) + (" ?" if isinstance(node.left, ast.List) else "?")
    if isinstance(node, ast.Call) and dotted_name(node.func) == "shlex.split" and node.args:
        return _leading_text(node.args[0])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ("format", "split"):
        return _leading_text(node.func.value)
    text = literal(node)
    return text if isinstance(text, str) else "?"


def _first_word(command: ast.AST) -> str:
    """The program that a command starts. Empty if it is a path, or is computed."""
    word = re.match(r"\s*([A-Za-z0-9][\w+-]*)(\s|$)", _leading_text(command))
    return word.group(1) if word else ""


def _work_line(tree: ast.Module) -> int | None:
    functions = {node.name: node for node in tree.body if isinstance(node, _FUNCTIONS)}
    for statement in tree.body:
        if _does_work(statement, dict(functions)):
            return statement.lineno
    return None


def _does_work(statement: ast.AST, functions: dict[str, ast.FunctionDef | ast.AsyncFunctionDef]) -> bool:
    """Follows a statement into the file's own `functions`, each of which is taken out once it has been read."""
    pending = [statement]
    while pending:
        node = pending.pop()
        if isinstance(node, (*_FUNCTIONS, ast.Lambda)) or _is_main_guard(node):
            continue
        if isinstance(node, ast.While) and literal(node.test):
            return True
        if isinstance(node, ast.Call):
            name = dotted_name(node.func)
            if _WORK.fullmatch(name.rpartition(".")[2]) or _WORK_BY_FULL_NAME.fullmatch(name):
                return True
            if name in functions:
                pending += functions.pop(name).body
        # Where such an import finds no package, the file is not loaded at all.
        installers = [x for x in node.handlers if _imports_again(x, node)] if isinstance(node, ast.Try) else []
        pending += (child for child in ast.iter_child_nodes(node) if child not in installers)
    return False
