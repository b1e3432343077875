"""Between waveforms, frames and coarser steps of time."""
