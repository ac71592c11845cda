"""However little attention the media get, their fake data win in the end. Less attention only delays it."""

import mesa_sociallearn as sl

for attention in (0.3, 0.1, 0.03, 0.01):
    model = sl.get_scenario("mind-control").build(attention=attention)
    prediction = model.predict()
    step = model.forecast([0], agents=["audience"]).collapse_step.max()
    print(f"Attention {attention:4}: the audience ends at {prediction.winner[-1]!r}, 99% surely from step {step:.0f}.")
