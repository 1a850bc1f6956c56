"""Named users, their roles and their tokens. The store holds only hashes, so a copy of it lets nobody in."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from assay.records.errors import InputError, suggestion
from assay.records.messages import t, using_language
from assay.records.people import person_name, same_person
from assay.store.activity import log
from assay.store.database import Store, now
from assay.store.tables import token_revocations, tokens, users

_LIVE = tokens.c.id.not_in(select(token_revocations.c.token_id))


class Role(StrEnum):
    VIEWER = "viewer"
    LABELLER = "labeller"
    ARBITRATOR = "arbitrator"
    APPROVER = "approver"
    CI = "ci"
    ADMIN = "admin"


def role_name(role: str) -> str:
    """Name a role in the reader's language."""
    people = (t("viewer"), t("labeller"), t("arbitrator"), t("approver"), t("ci"), t("admin"))
    return dict[str, str](zip(Role, people, strict=True)).get(role, role)


def role_names(roles: Iterable[str]) -> str:
    """List some roles in the reader's language."""
    return ", ".join(map(role_name, roles))


@dataclass(frozen=True)
class User:
    name: str
    roles: frozenset[Role]

    def has(self, *roles: Role) -> bool:
        """Tell whether the user has any of these roles. An admin has them all."""
        return not self.roles.isdisjoint({Role.ADMIN, *roles})


def new_token() -> str:
    """Make a random token."""
    return f"assay_{secrets.token_urlsafe(32)}"


def session_of(token: str) -> str:
    """Derive what a browser keeps in place of a token. It ends with the token, and cannot be turned back into it."""
    return hashed(f"session:{token}")


def hashed(secret: str) -> str:
    """Hash a token. A slow password hash would add nothing, since 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def set_user(store: Store, name: str, roles: Iterable[str], actor: str, *, replace: bool = False) -> User:
    """Add a user. An existing user's roles change only with `replace`, and the last admin stays one."""
    with using_language("zh"):
        in_chinese: dict[str, str] = {role_name(role).lower(): role.value for role in Role}
    names = {in_chinese.get(typed, typed) for typed in (role.strip().lower() for role in roles)}
    if stray := next((role for role in sorted(names) if role not in tuple(Role)), None):
        raise InputError(t("Unknown role '{name}'. {hint}", name=stray, hint=suggestion(stray, Role)))
    if not names:
        raise InputError(t("A user needs at least one role."))
    with store.writing(exclusive=True) as connection:
        everyone = _users(connection)
        earlier = named_user(everyone, name)
        user = User(earlier.name if earlier else person_name(name), frozenset(map(Role, names)))
        if user == earlier:
            return user
        if earlier and not replace:
            problem = t(
                "'{name}' is already a user, with the roles {roles}. To replace those, add --replace.",
                name=earlier.name,
                roles=role_names(sorted(earlier.roles)),
            )
            raise InputError(problem)
        if Role.ADMIN not in user.roles and [each for each in everyone if Role.ADMIN in each.roles] == [earlier]:
            raise InputError(t("'{name}' is the last admin. Make someone else an admin first.", name=user.name))
        connection.execute(users.insert(), {"name": user.name, "roles": " ".join(sorted(names)), "created_at": now()})
        log(connection, actor, "user.set", user.name, roles=sorted(names))
    return user


def named_user(everyone: Iterable[User], name: str) -> User | None:
    """Find a user by any spelling of their name. An older store can hold several, so the exact one comes first."""
    alike = (user for user in everyone if same_person(user.name, name))
    return min(alike, key=lambda user: user.name != name, default=None)


def list_users(store: Store) -> list[User]:
    """List the users by name, with their present roles."""
    with store.reading() as connection:
        return _users(connection)


def _users(connection: Connection) -> list[User]:
    newest = dict(connection.execute(select(users.c.name, users.c.roles).order_by(users.c.id)).all())
    return [_user(name, newest[name]) for name in sorted(newest)]


def _user(name: str, roles: str) -> User:
    return User(name, frozenset(map(Role, roles.split())))


def issue_token(store: Store, name: str, actor: str) -> str:
    """Make a token for a user. It is returned once, and cannot be looked up again."""
    everyone = list_users(store)
    if (user := named_user(everyone, name)) is None:
        hint = suggestion(name, [each.name for each in everyone])
        raise InputError(t("Unknown user '{name}'. {hint}", name=name, hint=hint))
    token, id_ = new_token(), secrets.token_hex(6)
    hashes = {"token_hash": hashed(token), "session_hash": hashed(session_of(token))}
    with store.writing() as connection:
        connection.execute(tokens.insert(), {"id": id_, "user_name": user.name, "created_at": now(), **hashes})
        log(connection, actor, "token.issue", user.name, token=id_)
    return token


def add_user(store: Store, name: str, roles: Iterable[str], actor: str, *, replace: bool = False) -> str:
    """Set a user's roles and return a new token for them."""
    return issue_token(store, set_user(store, name, roles, actor, replace=replace).name, actor)


def live_tokens(store: Store) -> list[Row[Any]]:
    """List the `id`, `user` and `created_at` of each token that is not revoked, oldest first."""
    query = select(tokens.c.id, tokens.c.user_name.label("user"), tokens.c.created_at).where(_LIVE)
    with store.reading() as connection:
        return list(connection.execute(query.order_by(tokens.c.created_at)))


def revoke(store: Store, token_or_user: str, actor: str) -> int:
    """Revoke the token with this id, or every token of the user with this name. Returns how many that was."""
    with store.writing(exclusive=True) as connection:
        live = connection.execute(select(tokens.c.id, tokens.c.user_name).where(_LIVE))
        found = [(id_, name) for id_, name in live if id_ == token_or_user or same_person(name, token_or_user)]
        for id_, name in found:
            connection.execute(token_revocations.insert(), {"token_id": id_, "created_at": now()})
            log(connection, actor, "token.revoke", name, token=id_)
    if not found:
        raise InputError(t("No live token has this id or user."))
    return len(found)


def user_of_token(store: Store, token: str) -> User | None:
    """Return the user who holds this token, or None if it is wrong or revoked."""
    return _holder(store, tokens.c.token_hash == hashed(token))


def user_of_session(store: Store, session: str) -> User | None:
    """Return the user whose browser holds this session, or None if it has ended."""
    return _holder(store, tokens.c.session_hash == hashed(session))


def _holder(store: Store, match: ColumnElement[bool]) -> User | None:
    query = select(users.c.name, users.c.roles).join(tokens, tokens.c.user_name == users.c.name).where(match, _LIVE)
    with store.reading() as connection:
        row = connection.execute(query.order_by(users.c.id.desc()).limit(1)).first()
    return None if row is None else _user(*row)
