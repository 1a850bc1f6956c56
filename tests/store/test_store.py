"""The same tests on SQLite and on a real PostgreSQL."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, inspect, select, text
from support.files import write_suite
from support.postgres import PASSWORD

import assay
from assay.store import Store
from assay.store.calls import add_replies, find_replies
from assay.store.engines import revisions, upgrade
from assay.store.runs import add_content, count_attempt, read_content, restore_run
from assay.store.tables import calls, metadata, runs
from assay.store.transfer import export_store, import_store
from assay.store.users import add_user, user_of_token

RULE = {"clean": {"check": "not_contains", "value": "bad", "hard": True}}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def layout(connection):
    """What Alembic's comparison leaves out: keys, and which of them number themselves."""
    seen = inspect(connection)
    return {
        name: (
            seen.get_pk_constraint(name)["constrained_columns"],
            {column["name"]: (str(column["type"]), column["default"]) for column in seen.get_columns(name)},
        )
        for name in seen.get_table_names()
    }


@pytest.mark.parametrize("start", [None, *revisions()[:-1]])
def test_migrations_give_exactly_the_schema_of_a_new_store(location, start):
    with Store(location) as store, store.writing() as connection:
        fresh = layout(connection)
        metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
        upgrade(connection, start or "head")
        connection.execute(calls.insert(), {"key": "k", "retest": 0, "reply": "kept", "created_at": ""})
    with Store(location) as store, store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert layout(connection) == fresh
        assert find_replies(store, ["k"], 0) == {"k": ("kept", 0)}


def test_a_store_from_a_newer_assay_is_refused(location):
    with Store(location) as store, store.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(assay.InputError, match="newer Assay"):
        Store(location)


def test_many_can_create_and_count_at_once(location):
    def attempt(_):
        with Store(location) as store:
            return count_attempt(store, "m", 0).number

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(attempt, range(8))) == list(range(1, 9))


def test_the_first_reply_counts_for_good(location):
    with Store(location) as store:
        add_replies(store, [("a", "第一"), ("b", "other")], 0)
        add_replies(store, [("a", "second")], 0)
        add_replies(store, [("a", "retested")], 1)
        assert find_replies(store, ["a", "c"], 0) == {"a": ("第一", 0)}
        assert find_replies(store, ["a", "b"], 1) == {"a": ("retested", 1)}


def test_a_file_of_several_chunks_comes_back_whole(location, tmp_path):
    (path := tmp_path / "large").write_bytes(content := os.urandom(9 * 2**20))
    with Store(location) as store:
        for _ in range(2):
            with store.writing(exclusive=True) as connection:
                add_content(connection, path, "d")
        assert b"".join(read_content(store, "d")) == content


def test_a_run_comes_back_byte_for_byte(location, tmp_path):
    run = assay.run(write_suite(tmp_path / "suite", RULE, ["好\0的", "fine"]), store=location)
    with Store(location) as store:
        restore_run(store, run.meta.run_id, tmp_path / "again")
    assert contents(tmp_path / "again") == contents(run.folder)


def test_a_snapshot_does_not_see_later_writes(location):
    count = select(func.count()).select_from(calls)
    with Store(location) as store, store.snapshot() as connection:
        assert connection.scalar(count) == 0
        add_replies(store, [("a", "later")], 0)
        assert connection.scalar(count) == 0


def test_a_whole_store_moves_there_and_back(location, tmp_path, server, cli):
    judged = {"good": {"judge": "j", "min": 0.5}}
    suite = write_suite(tmp_path / "suite", judged, ["可以", "bad"], judges={"j": server.judge()})
    first = tmp_path / "first.db"
    run = assay.run(suite, store=first)
    with Store(first) as store:
        token = add_user(store, "李雷", ["approver"], "test")
    assert cli("store", "export", tmp_path / "out", "--store", first).code == 0
    assert cli("store", "import", tmp_path / "out", "--store", location).code == 0
    with Store(location) as moved, Store(tmp_path / "last.db") as last:
        export_store(moved, tmp_path / "back")
        assert contents(tmp_path / "back") == contents(tmp_path / "out")
        import_store(last, tmp_path / "back")
        restore_run(last, run.meta.run_id, tmp_path / "again")
        assert contents(tmp_path / "again") == contents(run.folder)
        assert user_of_token(moved, token).name == "李雷"
        later = assay.run(suite, store=moved)
    assert (later.report.attempts.number, later.meta.calls.cached, len(server.calls)) == (2, 2, 2)


def test_import_refuses_a_store_in_use_and_a_damaged_export(location, tmp_path, cli):
    assay.run(write_suite(tmp_path / "suite", RULE, ["fine"]), store=location)
    assert cli("store", "export", tmp_path / "out", "--store", location).code == 0
    assert "new or empty" in cli("store", "export", tmp_path / "out", "--store", location).err
    assert "empty store" in cli("store", "import", tmp_path / "out", "--store", location).err
    (tmp_path / "out" / "run_files.jsonl").write_text("")
    outcome = cli("store", "import", tmp_path / "out", "--store", tmp_path / "new.db")
    assert (outcome.code, "run_files.jsonl" in outcome.err) == (2, True)


@pytest.mark.parametrize("command", ["store export out", "users list", "users log", "users revoke ci"])
def test_a_mistyped_store_is_not_taken_for_an_empty_one(tmp_path, cli, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert "no store here" in cli(*command.split(), "--store", "typo.db").err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.tier2
def test_the_page(examples, postgres, tmp_path, monkeypatch):
    page = examples("docs/how-to/service.md#keep-and-move-the-store")
    first = assay.run(write_suite(tmp_path, RULE, ["fine"]))
    monkeypatch.setenv("POSTGRES_URL", postgres)
    page.run({"postgresql://assay:PASSWORD@db.example.com/assay": postgres})
    assert "with 1 runs" in page.run()[1].out
    assert assay.run(tmp_path).report.attempts.earlier_verdicts == [first.verdict]
    with Store(postgres) as store, store.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(runs)) == 2


@pytest.mark.tier2
@pytest.mark.parametrize("form", ["{url}", "{bare}?password={password}", "{url}?colour=red", "x{url}"])
def test_no_error_shows_the_password(postgres_server, tmp_path, cli, form):
    url = f"{postgres_server}/absent"
    given = form.format(url=url, bare=url.replace(f":{PASSWORD}", ""), password=PASSWORD)
    outcome = cli("store", "export", tmp_path / "out", "--store", given)
    assert outcome.code in (2, 4)
    assert PASSWORD not in outcome.out + outcome.err
