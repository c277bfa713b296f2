"""GET /predict as a competent user would write it: FastAPI, a SQLAlchemy query and a scikit-learn pipeline.

python benchmarks/peer_service.py FOLDER PORT     FOLDER holds runs.npz, with x and y
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sqlalchemy import JSON, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


def pipeline() -> Pipeline:
    return make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))


class Base(DeclarativeBase):
    pass


class Run(Base):
    __tablename__ = "runs"
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    features: Mapped[list[float]] = mapped_column(JSON)


def service(folder: Path) -> FastAPI:
    runs = np.load(folder / "runs.npz")
    model, engine, app = pipeline().fit(runs["x"], runs["y"]), create_engine(f"sqlite:///{folder}/peer.db"), FastAPI()
    Base.metadata.create_all(engine)
    with Session(engine) as session, session.begin():
        session.add_all(Run(at=datetime.now(UTC), features=row) for row in runs["x"].tolist())

    @app.get("/predict")
    def predict() -> dict[str, object]:
        with Session(engine) as session:
            run = session.scalars(select(Run).order_by(Run.id.desc()).limit(1)).one()
        shares = model.predict_proba([run.features])[0]
        return {
            "run_id": run.id,
            "label": str(model.classes_[shares.argmax()]),
            "confidence": shares.max(),
            "at": run.at,
        }

    return app


if __name__ == "__main__":
    uvicorn.run(service(Path(sys.argv[1])), port=int(sys.argv[2]), log_level="warning")
