"""Speed, memory and endurance, measured against a fake provider on loopback. See docs/performance.md.

Each target is a size, or a ratio taken within one run, because those carry over to other machines better than times do.
Durability and the engine's other defaults stay on.

A harness is measured as a command: the engine runs as `python -m engine campaign.toml`, closing report included. The
provider runs in the benchmark's own process, so it shares the cores but is not counted. A part that times one step
alone, such as `clone` or `report`, calls the engine directly.

  processes  how CPU and memory are counted, and how start-up is subtracted
  workload   the ten-call trial that most parts run
  serving    how the provider holds a given number of trials at once
  parts/     each part's own method, and the figures that the manual leaves out
"""
