"""The manual's pictures, from the shipped speech."""

from pathlib import Path

import numpy as np
import typer

from tfspatial import DMLOptions, enhance, fit_dml, mean_psd_db, plots
from tfspatial.simulation import Room, simulate_scene, synthetic_speech

app = typer.Typer()
FITS = {
    "published, flat start": DMLOptions(40, 0.2, "flat", np.inf),
    "bounded, flat start": DMLOptions(start="flat", bounded=True),
    "robust, flat start": DMLOptions(start="flat", robust=True),
    "the defaults": DMLOptions(),
}


@app.command()
def before_after(output: Path) -> None:
    """The README's picture."""
    scene = simulate_scene(synthetic_speech()[1].audio[:112000], 16000, snr_db=12)
    best, clean = scene.mixture[:, scene.best_microphone], enhance(scene.mixture, 16000)
    figure = plots.spectrograms({"the best of four microphones": best, "enhance": clean}, 16000)
    figure.set_size_inches(9, 3)
    figure.savefig(output, dpi=100)


@app.command()
def psd(output: Path) -> None:
    """The paper's figure: each channel's noise PSD over the epochs of four fits."""
    scene = simulate_scene(synthetic_speech()[0].audio, 16000, room=Room(t60_s=0.04), snr_db=15)
    runs = {title: fit_dml(scene.mixture, 16000, options).psd_db for title, options in FITS.items()}
    plots.psd_curves(runs, mean_psd_db(scene.noise, 16000)).savefig(output, dpi=90)


if __name__ == "__main__":
    app()
