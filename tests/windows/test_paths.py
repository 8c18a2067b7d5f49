"""Windows ignores letter case, and takes either slash."""

from tests.support.editing import edit, log_session, write


def selected(home, **options):
    return sorted(session.session for session in home.client.sessions(fresh=True, **options))


def test_a_project_is_found_by_any_spelling(home):
    for name, cwd in {
        "a": r"C:\Work\Shop",
        "b": r"c:\work\shop\src",
        "c": "C:/Work/Shop",
        "d": r"C:\Work\Shops",
    }.items():
        log_session(home, name, 0, cwd=cwd)
    assert selected(home, project=r"C:\Work\Shop") == ["a", "b", "c"]
    assert selected(home, project="/mnt/c/WORK/shop") == ["a", "b", "c"]


def test_a_file_is_found_by_any_spelling(home):
    log_session(home, "a", 0, write(r"C:\Work\Shop\src\Cart.py", "x"), cwd=r"C:\Work\Shop")
    log_session(home, "b", 0, write(r"src\cart.py", "x"), cwd=r"c:\work\shop")
    log_session(home, "c", 0, write("cart.py", "x"), cwd=r"C:\Work\Shop")
    assert selected(home, file=r"C:\WORK\shop\src\CART.py") == ["a", "b"]
    assert selected(home, file="src/cart.py") == ["a", "b"]


def test_two_checkouts_of_a_repository_are_one_project(home):
    for name in ("One", "Two"):
        home.write(f"{name}/.git/config", '[remote "origin"]\nurl = https://example.org/acme/shop\n')
        home.write(f"{name}/src/main.py", "")
        log_session(home, name, 0, cwd=home.path / name / "src")
    assert selected(home, project=home.path / "One") == ["One", "Two"]


def test_why_finds_the_authors_of_a_file_on_the_disk(home):
    file = home.write("Shop/Menu.md", "soup\ncake\n")
    log_session(home, "a", 0, write(file, "soup\nfish\n"), cwd=file.parent)
    log_session(home, "b", 100, edit("Menu.md", "fish", "cake"), cwd=file.parent)
    assert [line.origin.session for line in home.client.why(str(file), fresh=True)] == ["a", "b"]
