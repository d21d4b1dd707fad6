"""What differs on a terminal."""

import shlex

from support.product import Product, one_channel
from support.programs import run


def test_the_log_is_cut_short_only_on_a_terminal(binary, tmp_path):
    product = Product(binary, tmp_path / "product", layout=one_channel(cli="cli")).init()
    for number in range(35):
        product.run("token", "create", f"token-{number}", "--role=viewer")

    def on_a_terminal(*args: str) -> str:
        command = shlex.join([str(binary), "log", *args])
        return run(
            "script", "--quiet", "--return", "--command", command, "/dev/null", cwd=product.folder
        ).stdout

    assert on_a_terminal().count("issue the") == 30
    assert "token-34" in on_a_terminal()
    assert on_a_terminal("--all").count("issue the") == 35
    assert run(binary, "log", cwd=product.folder).stdout.count("issue the") == 35
