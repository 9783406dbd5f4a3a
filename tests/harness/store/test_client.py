import sqlite3
from contextlib import closing

from sqlalchemy import event
from sqlalchemy.orm import Session

from harness.store.connection import Store


def test_set_registered_model_alias_after_concurrent_insert(workdir):
    client = Store.open().client
    client.create_registered_model("orders")
    for _ in range(2):
        client.create_model_version("orders", str(workdir))

    def insert_alias_from_other_connection(*_):
        with closing(sqlite3.connect("mlflow.db")) as connection, connection:
            connection.execute(
                "INSERT INTO registered_model_aliases (alias, version, name) VALUES ('markov', 1, 'orders')"
            )
        inserts.append("markov")

    inserts = []
    event.listen(Session, "before_flush", insert_alias_from_other_connection, once=True)
    client.set_registered_model_alias("orders", "markov", "2")
    assert inserts == ["markov"]
    assert str(client.get_registered_model("orders").aliases["markov"]) == "2"
