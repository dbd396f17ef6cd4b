"""Small files under the names that the manual's commands read."""

import gzip
import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

PATIENTS = 30
EXTERNAL_PATIENTS = 8


def write_slides(folder: Path, names: list[str], are_tumours: list[bool]) -> None:
    """Each slide is a grid of patches. In a tumour, a few of them are shifted."""
    random = np.random.default_rng(list(folder.name.encode()))
    places = np.stack(np.meshgrid(range(5), range(4)), -1).reshape(-1, 2)
    folder.mkdir()
    for name, is_tumour in zip(names, are_tumours, strict=True):
        x = random.normal(size=(len(places), 8))
        x[random.choice(len(places), 3), :4] += 3 * is_tumour
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["features"], file["coords"] = x.astype("f4"), places * 256


def write_cohort(folder: Path) -> None:
    """Two slides for each patient, as CLAM names them and under plainer names."""
    patients = np.arange(2 * (PATIENTS + EXTERNAL_PATIENTS)) // 2
    names = [f"s{i}" for i in range(len(patients))]
    are_tumours = list(patients % 2 == 1)
    labels = np.where(are_tumours, "tumour", "normal")
    slides = pd.DataFrame({"case_id": patients, "slide_id": names, "label": labels})
    plain = slides.set_axis(["patient", "slide_id", "label"], axis=1)
    plain[patients < PATIENTS].to_csv(folder / "labels.csv", index=False)
    slides["months"] = 40 - 25 * (patients % 2) + patients % 7
    slides["event"] = (patients % 5 != 0).astype(int)
    slides["site"] = np.where(patients // 2 % 2 == 0, "north", "south")
    slides[patients >= PATIENTS].to_csv(folder / "external.csv", index=False)
    slides = slides[patients < PATIENTS]
    slides.to_csv(folder / "slides.csv", index=False)
    clinical = pd.DataFrame({"case_id": range(PATIENTS), "age": 50 + np.arange(PATIENTS) % 7 * 4})
    clinical.to_csv(folder / "clinical.csv", index=False)
    for name in "slides", "features":
        write_slides(folder / name, names, are_tumours)
    (folder / "splits").mkdir()
    for split in range(2):
        parts = ((slides["case_id"] // 2 + split) % 5).map({0: "test", 1: "val"}).fillna("train")
        marks = pd.get_dummies(parts).set_index(slides["slide_id"])
        marks.to_csv(folder / f"splits/splits_{split}_bool.csv")


def write_conformers(folder: Path) -> None:
    random = np.random.default_rng(0)
    molecules = np.arange(120) // 4
    table = pd.DataFrame(random.normal(size=(len(molecules), 3)), columns=["f1", "f2", "f3"])
    table = table.assign(molecule=[f"m{i}" for i in molecules], active=molecules % 2)
    table.to_csv(folder / "conformers.csv", index=False)
    table[:12].drop(columns="active").to_csv(folder / "new_conformers.csv", index=False)


def write_molecules(folder: Path) -> None:
    random = np.random.default_rng(0)
    with gzip.open(folder / "molecules.jsonl.gz", "wt") as file:
        for _ in range(40):
            atoms = [
                {
                    "element": str(random.choice(["c", "n", "o"])),
                    "bonds": [{"order": 1 + b % 2} for b in range(random.integers(1, 4))],
                }
                for _ in range(random.integers(2, 6))
            ]
            label = any(atom["element"] == "n" for atom in atoms)
            print(json.dumps({"label": label, "logp": random.normal(), "atoms": atoms}), file=file)


def write_loans(folder: Path) -> None:
    random = np.random.default_rng(0)
    accounts, first = np.arange(40), np.datetime64("2020-01-01")
    loans = {"account": accounts, "date": first + 50 + accounts, "label": accounts % 2}
    owners = accounts.repeat(8)
    days, amounts = random.integers(100, size=len(owners)), random.normal(owners % 2)
    moves = {"account": owners, "date": first + days, "amount": amounts}
    kinds = {"account": accounts, "kind": random.choice(["private", "firm"], len(accounts))}
    for name, table in ("loans", loans), ("moves", moves), ("accounts", kinds):
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)


def write_inputs(folder: Path) -> None:
    write_cohort(folder)
    write_conformers(folder)
    write_molecules(folder)
    write_loans(folder)
