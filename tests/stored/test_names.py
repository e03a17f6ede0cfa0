"""The names that 0.1.0 made public are still there."""

from importlib import import_module

import pytest

RELEASED = {
    "truelabel": """
        Audit audit_labels corrected_scorer CWDClassifier on_cluster RobustClassifier
    """,
    "truelabel.models": """
        CEGEClassifier CWDClassifier LICSClassifier MuSGDClassifier RobustClassifier ULEClassifier
    """,
    "truelabel.nn": """
        METHODS BackwardLoss CEGELoss CELoss CWDLoss DMILoss FDivergenceLoss ForwardLoss GCELoss Loss
        NeuralClassifier Recipe RobVolMinNetLoss Runtime SCELoss SRLoss SquaredLoss Trained Transition
        TruncatedGCELoss VolMinNetLoss build_network mlp recipe_for train train_method
    """,
    "truelabel.noise": """
        add_instance_noise add_noise add_outlier_noise binary_matrix cege_correction cege_weight
        check_noise_matrix clean_prior confident_joint cwd_correction estimate_by_anchors
        estimate_by_confident_joint estimate_by_dual_t estimate_by_min_volume exact_correction
        lics_correction matrix_error pair_matrix symmetric_matrix
    """,
    "truelabel.workflow": """
        apply audit demo fit load_model predict train
    """,
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_package_exports_all_that_it_did(name):
    if name == "truelabel.nn":
        pytest.importorskip("torch")
    package, released = import_module(name), RELEASED[name].split()
    assert set(released) <= set(package.__all__)
    assert [public for public in released if not hasattr(package, public)] == []
