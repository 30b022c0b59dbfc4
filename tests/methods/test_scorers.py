import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from dcase_asd.detection.scorers.base import Bank, Scorer, Split
from dcase_asd.detection.scorers.gaussians import GaussianMixture, SelectiveMahalanobis
from dcase_asd.detection.scorers.neighbours import NearestNeighbour, TiledNeighbour

RANDOM = np.random.default_rng(0)
NORMAL, QUERIES = RANDOM.normal(50, 1, (300, 3, 5)), RANDOM.normal(50, 2, (40, 3, 5))


def fitted(scorer, embeddings=NORMAL, targets=0, network=None):
    return scorer.fit(Bank(embeddings, np.arange(len(embeddings)) < targets, network or {}, 0))


def by_the_book(references, queries, distance, density):
    def distances(a, b):
        return cdist(a, b, distance) / (2 if distance == "cosine" else 1)

    among = distances(references, references) + np.diag(np.full(len(references), np.inf))
    local, to_queries = np.sort(among)[:, :4].mean(axis=1), distances(queries, references)
    covariance = np.cov(among.min(axis=1), local[among.argmin(axis=1)])
    scaled = {
        "none": to_queries,
        "ratio": to_queries / local,
        "difference": to_queries - local,
        "variance-minimisation": to_queries - covariance[0, 1] / covariance[1, 1] * local,
    }
    return scaled[density].min(axis=1)


@pytest.mark.parametrize("per_band", [False, True])
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("density", ["none", "ratio", "difference", "variance-minimisation"])
def test_nearest_neighbours_follow_their_formulas(per_band, distance, density):
    scorer = NearestNeighbour(per_band=per_band, distance=distance, density=density)
    bands = [(NORMAL[:, band], QUERIES[:, band]) for band in range(3)]
    pairs = bands if per_band else [(NORMAL.reshape(300, -1), QUERIES.reshape(40, -1))]
    expected = np.mean([by_the_book(*pair, distance, density) for pair in pairs], axis=0)
    assert scorer.score(fitted(scorer), QUERIES) == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


def test_shrinkage_trusts_a_density_as_far_as_it_is_local():
    plain, shrunk = (NearestNeighbour(density="ratio", density_shrinkage=flag) for flag in (False, True))
    local = 1 / fitted(plain, NORMAL[:8])["scale"]
    assert 1 / fitted(shrunk, NORMAL[:8])["scale"] == pytest.approx(np.sqrt(local * np.median(local)), rel=1e-5)
    assert fitted(shrunk)["scale"] == pytest.approx(fitted(plain)["scale"], rel=2 * 4 / 300)


def test_duplicate_clips_do_not_break_the_density():
    scorer = NearestNeighbour(distance="euclidean", density="ratio")
    plain = scorer.score(fitted(scorer), QUERIES)
    with_copies = scorer.score(fitted(scorer, np.concatenate([NORMAL, NORMAL[[0] * 5]])), QUERIES)
    assert with_copies == pytest.approx(plain, rel=0.3)


def references(scorer, targets):
    state = fitted(scorer, NORMAL[:, :1], targets)
    return (state["references00000"] + state["centre"])[0]


def test_kmeans_keeps_every_target_clip_beside_the_centres():
    kept = references(NearestNeighbour(distance="euclidean", references="kmeans"), targets=10)
    assert len(kept) == 16 + 10
    assert kept[16:] == pytest.approx(NORMAL[:10, 0])


def test_smote_grows_the_target_bank_along_lines_between_neighbours():
    scorer, targets = NearestNeighbour(distance="euclidean", references="smote"), NORMAL[:10, 0]
    grown = references(scorer, targets=10)
    assert len(grown) == 290 + 58
    between = cdist(targets, targets)
    for point in grown[300:]:
        to_targets = cdist([point], targets)[0]
        detours = [to_targets[a] + to_targets[b] - between[a, b] for a in range(10) for b in between[a].argsort()[1:3]]
        assert min(detours) < 1e-4
    assert len(references(scorer, targets=2)) == 300


def test_one_plain_gaussian_gives_its_negative_log_density():
    scorer = GaussianMixture(components=1, shrink=False)
    densities = [
        stats.multivariate_normal(band.mean(axis=0), np.cov(band.T, bias=True) + 1e-6 * np.eye(5)).logpdf(queries)
        for band, queries in zip(NORMAL.transpose(1, 0, 2), QUERIES.transpose(1, 0, 2), strict=True)
    ]
    assert scorer.score(fitted(scorer), QUERIES) == pytest.approx(-np.sum(densities, axis=0))


def test_a_small_component_counts_as_much_as_a_large_one():
    scorer, clips = GaussianMixture(), NORMAL + 30 * (np.arange(300) < 30)[:, None, None]
    scores = scorer.score(fitted(scorer, clips), np.full((3, 3, 5), [[[50.0]], [[80.0]], [[65.0]]]))
    assert scores[0] == pytest.approx(scores[1], abs=3)
    assert scores[2] > 100 * scores[0]


def test_the_mahalanobis_score_is_the_official_codes_mean_over_all_pairs_of_frames():
    residuals = RANDOM.normal(0.3, 1, (200, 5))
    covariances = {f"{domain}_covariance": np.cov(RANDOM.normal(size=(5, 30))) for domain in ("source", "target")}
    expected = min((residuals @ np.linalg.inv(covariance) @ residuals.T).mean() for covariance in covariances.values())
    scorer = SelectiveMahalanobis()
    assert scorer.score(fitted(scorer, network=covariances), residuals.mean(axis=0)[None, None]) == pytest.approx(
        [expected]
    )


@pytest.mark.parametrize("density", ["none", "ratio", "difference", "variance-minimisation"])
@pytest.mark.parametrize("kind", [NearestNeighbour, TiledNeighbour])
def test_one_search_for_all_folds_gives_the_scores_of_fitting_each_anew(kind, density):
    random = np.random.default_rng(0)
    points = (random.standard_normal((60, 3, 8)) + np.arange(60)[:, None, None] // 12).astype(np.float32)
    whole = Bank(points, np.zeros(60, bool), {}, 0)
    splits = [Split(np.arange(60) // 10 == fold, abs(np.arange(60) - 10 * fold - 4.5) < 7) for fold in range(6)]
    scorer = kind(per_band=True, density=density, density_neighbours=3, k=2)
    state, scores = scorer.fit_with_held_out(whole, splits)
    anew_state, anew = Scorer.fit_with_held_out(scorer, whole, splits)
    assert scores == pytest.approx(anew, rel=1e-3, abs=1e-5)
    np.testing.assert_equal(state, anew_state)


def test_k_averages_the_nearest_distances():
    references = Bank(np.array([[[0.0]], [[1.0]], [[5.0]]]), np.zeros(3, bool), {}, 0)
    for k, expected in ((1, 1), (2, 1.5), (9, 2)):
        scorer = NearestNeighbour(distance="euclidean", k=k)
        assert scorer.score(scorer.fit(references), np.array([[[2.0]]])) == pytest.approx([expected])


def test_a_halved_bank_scores_nearly_as_a_whole_one_and_keeps_a_rare_sound():
    random = np.random.default_rng(0)
    modes = random.normal(0, 10, (9, 2, 12))
    embeddings = modes[np.r_[random.integers(8, size=1000), 8, 8, 8]] + random.normal(size=(1003, 2, 12))
    queries = np.r_[modes, modes[:1] + 9] + random.normal(size=(10, 2, 12))
    bank, folds = Bank(embeddings, np.zeros(1003, bool), {}, 0), np.arange(1003) % 5
    results = []
    for largest in (None, 300):
        scorer = NearestNeighbour(
            distance="euclidean", per_band=True, k=2, density="ratio", most_density=3, largest_bank=largest
        )
        state, held_out = scorer.fit_with_held_out(bank, [Split(folds == fold, folds == fold) for fold in range(5)])
        results.append((scorer.score(state, queries), np.quantile(held_out, [0.1, 0.5, 0.9]), "border" in state))
    (whole, whole_held_out, _), (halved, halved_held_out, is_halved) = results
    assert is_halved
    np.testing.assert_allclose(halved[:9], whole[:9], rtol=0.3)
    np.testing.assert_allclose(halved_held_out, whole_held_out, rtol=0.1)
    assert halved[9] > 3 * halved[:9].max()
