"""How often the sampler's stated errors cover the enumerated answer, over 20 seeds."""

import numpy as np

import modelcomp as mc


def main() -> None:
    print("| correlation | largest gap | inclusion within 2 SE | total evidence within 2 SE |")
    print("|--:|--:|--:|--:|")
    for correlation in (0, 0.6, 0.98):
        rng = np.random.default_rng(0)
        x = (1 - correlation) ** 0.5 * rng.normal(size=(80, 22))
        x += correlation**0.5 * rng.normal(size=(80, 1))
        y = x[:, :5] @ [1, -0.7, 0.5, 0.3, 0.2] + rng.normal(size=80)
        exact = mc.compare_subsets(x, y)
        gaps, covered, totals = [], [], []
        for seed in range(20):
            found = mc.compare_subsets(x, y, method="sample", seed=seed)
            gaps.append(np.abs(found.inclusion_probability - exact.inclusion_probability).values)
            covered.append(gaps[-1] <= 2 * found.inclusion_error.values + 1e-9)
            gap = abs(found.log_total_evidence - exact.log_total_evidence)
            totals.append(gap <= 2 * found.log_total_evidence_error)
        shares = f"{np.mean(covered):.0%} | {np.mean(totals):.0%}"
        print(f"| {correlation} | {np.max(gaps):.4f} | {shares} |")


if __name__ == "__main__":
    main()
