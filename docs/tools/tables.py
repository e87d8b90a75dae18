"""Tables drawn from the boards and the code, so that no page holds a copy.

<!-- results: MODEL ... -->   the models' entries on every board
<!-- settings: MODEL -->      the model's settings under each preset
<!-- board: NAME -->          a whole board
"""

import io
import re
from contextlib import redirect_stdout
from functools import cache

from vsumbench.cli.main import build_command
from vsumbench.leaderboard.standings import standings
from vsumbench.report.table import Table
from vsumbench.scoring.boards.folder import open_board, open_boards

MARK = re.compile(r"^<!-- (results|settings|board): (.+) -->$", re.MULTILINE)
COLUMNS = {"board": "Board", "method": "Model", "variant": "Settings", "features": "Features", "runs": "Seeds"}
COLUMNS |= {"f1": "F", "kendall": "tau", "spearman": "rho", "tests": "Tests in tau"}


def with_tables(markdown):
    draw = {"results": results, "settings": settings, "board": board}
    return MARK.sub(lambda mark: draw[mark[1]](*mark[2].split()), markdown)


@cache
def our_entries():
    boards = [board for board in open_boards() if board.file.task == "summarization"]
    rows = [{**row, "board": board.name} for board in boards for row in standings(board).records().rows]
    return [
        row for row in rows if row["group"] in ("verified", "ranked apart") and row["run_by"].startswith("vsumbench")
    ]


def results(*models):
    rows = [row for row in our_entries() if row["method"] in models]
    if not rows:
        raise ValueError(f"No board has an entry of {', '.join(models)}.")
    columns = {key: heading for key, heading in COLUMNS.items() if key != "method" or len(models) > 1}
    table = Table(columns, [rows]).to_markdown(intervals=False)
    return f"{table}\nSee [how to read the results](index.md#how-to-read-the-results)."


def settings(model):
    with redirect_stdout(io.StringIO()) as printed:
        build_command("models")(["models", model, "--format", "markdown"], standalone_mode=False)
    return printed.getvalue()


def board(name):
    return standings(open_board(name)).to_markdown()
