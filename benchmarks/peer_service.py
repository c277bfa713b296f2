"""/predict as a competent user would write it: FastAPI, SQLAlchemy and a scikit-learn pipeline.

POST computes an answer, and replies once that is on the disk. GET repeats the newest stored one.

python benchmarks/peer_service.py FOLDER PORT     FOLDER holds runs.npz, with x and y
"""

import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sqlalchemy import JSON, create_engine, event, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

AS_DURABLE_AS_ENOSE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"


def pipeline() -> Pipeline:
    return make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))


class Base(DeclarativeBase):
    pass


class Prediction(Base):
    __tablename__ = "predictions"
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    features: Mapped[list[float]] = mapped_column(JSON)
    label: Mapped[str]
    confidence: Mapped[float]


class Features(BaseModel):
    features: list[float]


class Answer(BaseModel, from_attributes=True):
    id: int
    at: datetime
    label: str
    confidence: float


def service(folder: Path) -> FastAPI:
    runs = np.load(folder / "runs.npz")
    model, engine = pipeline().fit(runs["x"], runs["y"]), create_engine(f"sqlite:///{folder}/peer.db")
    app = FastAPI(strict_content_type=False)
    event.listen(engine, "connect", lambda opened, _: opened.executescript(AS_DURABLE_AS_ENOSE))
    Base.metadata.create_all(engine)
    # Without it, writers wait in SQLite's busy handler, which sleeps.
    writing = threading.Lock()

    @app.post("/predict")
    def compute(body: Features) -> Answer:
        shares = model.predict_proba([body.features])[0]
        label = str(model.classes_[shares.argmax()])
        prediction = Prediction(at=datetime.now(UTC), features=body.features, label=label, confidence=shares.max())
        with writing, Session(engine, expire_on_commit=False) as session, session.begin():
            session.add(prediction)
        return Answer.model_validate(prediction)

    @app.get("/predict")
    def repeat() -> Answer:
        with Session(engine) as session:
            return Answer.model_validate(session.scalar(select(Prediction).order_by(Prediction.id.desc()).limit(1)))

    return app


if __name__ == "__main__":
    uvicorn.run(service(Path(sys.argv[1])), port=int(sys.argv[2]), log_level="warning")
