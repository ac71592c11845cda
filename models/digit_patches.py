"""Nine agents each see one patch of a digit through their own classifier, and together beat the best of them.

They sit on a 3 × 3 lattice, as their patches do, and tell only their neighbours what they believe. The digits are those
that scikit-learn bundles, from the UCI data set Optical Recognition of Handwritten Digits (E. Alpaydin, 1998).
"""

from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import mesa_sociallearn as sl

STEPS, CUTS = 12, (0, 3, 5, 8)
images, digits = load_digits(return_X_y=True)
train, test, train_digits, test_digits = train_test_split(images / 16, digits, test_size=500, random_state=0)

bands = [slice(*ends) for ends in pairwise(CUTS)]
patches = [np.arange(64).reshape(8, 8)[rows, columns].ravel() for rows in bands for columns in bands]
classifiers = [LogisticRegression(C=10, max_iter=500).fit(train[:, patch], train_digits) for patch in patches]
# A classifier's answer includes how common each digit was in training, which is no evidence about this one.
answers = [each.predict_log_proba(test[:, patch]) for each, patch in zip(classifiers, patches, strict=True)]
log_likelihoods = np.stack(answers, axis=1) - np.log(np.bincount(train_digits) / len(train_digits))

right = np.empty((len(test), STEPS + 1, 9))
for case, (seen, digit) in enumerate(zip(log_likelihoods, test_digits, strict=True)):
    # Each agent looks once, and from then on they only talk.
    evidence = np.zeros((STEPS, 9, 10))
    evidence[0] = seen
    model = sl.SocialLearningModel(sl.lattice(3), evidence=evidence, weights="metropolis")
    right[case, 0] = seen.argmax(axis=1) == digit
    for step in range(1, STEPS + 1):
        model.step()
        right[case, step] = np.equal(model.decisions, digit)

accuracy = right.mean(axis=0)
print(f"Alone: {accuracy[0].min():.0%} to {accuracy[0].max():.0%} right.")
print(f"After {STEPS} steps: {accuracy[-1].min():.0%} to {accuracy[-1].max():.0%}.")

figure, (picture, curves) = plt.subplots(1, 2, figsize=(8.5, 3.6), width_ratios=(1, 1.5), layout="constrained")
picture.imshow(test[0].reshape(8, 8), cmap="Greys", vmax=2, extent=(0, 8, 8, 0))
picture.set(xticks=CUTS, yticks=CUTS, xticklabels=[], yticklabels=[], title="Each patch alone")
picture.tick_params(length=0, grid_color="black")
picture.grid()
centres = np.convolve(CUTS, [0.5, 0.5], "valid")
for agent, share in enumerate(accuracy[0]):
    picture.text(centres[agent % 3], centres[agent // 3], f"{share:.0%}", ha="center", va="center", weight="bold")
curves.plot(accuracy, color="tab:blue", alpha=0.7)
curves.axhline(accuracy[0].max(), color="grey", linestyle="--")
curves.text(STEPS, accuracy[0].max() - 0.02, "the best agent alone", ha="right", va="top", color="dimgrey")
curves.set(
    xlabel="steps of talk", ylabel="share of 500 digits right", ylim=(0, 1), title="Each agent, with its neighbours"
)
curves.yaxis.set_major_formatter("{x:.0%}")
curves.spines[["top", "right"]].set_visible(False)
sl.viz.save(figure, "digit-patches.png")
