"""Who wins the audience as two senders' weights and distance vary: simulated runs under the predicted boundaries."""

from pathlib import Path

import mesa_sociallearn as sl

result = sl.run_study(Path(__file__).with_name("phase_diagram.toml"), "phase-diagram")
print(f"{result.summary.agreement.mean():.1%} of decisions match the prediction; see {result.folder / 'summary.png'}")
