"""The request-scoped database session."""

from typing import cast

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.orm import Session

from hub.db import engine
from hub.db.tables import Base

db = SQLAlchemy(metadata=Base.metadata)
session = cast(Session, db.session)


def init_app(app: Flask) -> None:
    app.config.update(
        SQLALCHEMY_DATABASE_URI=engine.get_database_url(),
        SQLALCHEMY_ENGINE_OPTIONS=engine.get_engine_options(),
    )
    db.init_app(app)
