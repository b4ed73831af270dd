"""Single estimators of scikit-learn, exported by skl2onnx."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from sklearn import (
    calibration,
    cluster,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    multioutput,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)

from saving import OPSETS, Export, predictions
from tables import Table, classes, targets

TWO, THREE, SIX = classes(2), classes(3), classes(6)
ONE_TARGET, THREE_TARGETS = targets(), targets(3)
DECISIONS = "predict decision_function"


def export(
    name: str,
    estimator: Any,
    table: Table,
    methods: str | None = None,
    tolerance: float = 2e-5,
    **options: Any,
) -> Export:
    # Estimators without a seed of their own draw from this one.
    np.random.seed(0)
    estimator.fit(table.x, table.y)
    model = to_onnx(estimator, table.x[:1], target_opset=OPSETS, options=options or None)
    expected = predictions(estimator, table.unseen, methods)
    return Export(name, model, [table.unseen], expected, tolerance)


def trees() -> Iterator[Export]:
    forest = ensemble.RandomForestClassifier
    yield export("decision_tree", tree.DecisionTreeClassifier(), THREE)
    yield export("regression_tree", tree.DecisionTreeRegressor(), ONE_TARGET)
    yield export("forest_two_classes", forest(11), TWO, zipmap=False)
    yield export("forest_string_labels", forest(11), THREE.named())
    yield export("forest_mixed_leaves", forest(20, max_depth=4), SIX, zipmap=False)
    yield export("forest_integer_features", forest(9), THREE.counts().as_type(np.int64))
    yield export("forest_three_targets", ensemble.RandomForestRegressor(10), THREE_TARGETS)
    yield export("forest_float64", ensemble.RandomForestRegressor(10), ONE_TARGET.as_type(float))
    yield export("extra_trees", ensemble.ExtraTreesClassifier(9), SIX.named(), zipmap=False)
    boosting = ensemble.GradientBoostingClassifier
    yield export("boosting_two_classes", boosting(n_estimators=20), TWO)
    yield export("boosting_three_classes", boosting(n_estimators=10), THREE)
    yield export("boosting_raw", boosting(n_estimators=9), SIX, DECISIONS, raw_scores=True)
    yield export("boosting_regressor", ensemble.GradientBoostingRegressor(), ONE_TARGET)
    histogram = ensemble.HistGradientBoostingClassifier(max_iter=10)
    yield export("histogram_boosting_gaps", histogram, THREE.with_gaps())
    yield export("histogram_boosting_two_classes", histogram, TWO)
    yield export("adaboost", ensemble.AdaBoostClassifier(n_estimators=5), THREE)
    yield export("adaboost_regressor", ensemble.AdaBoostRegressor(n_estimators=5), ONE_TARGET)
    yield export("bagging", ensemble.BaggingClassifier(n_estimators=5), TWO)
    yield export("isolation_forest", ensemble.IsolationForest(n_estimators=5), TWO, DECISIONS)


def linear_models() -> Iterator[Export]:
    logistic = linear_model.LogisticRegression()
    yield export("logistic_two_classes", logistic, TWO)
    yield export("logistic_string_labels", logistic, SIX.named())
    yield export("logistic_float64", logistic, THREE.as_type(float), zipmap=False)
    yield export("sgd", linear_model.SGDClassifier(loss="modified_huber"), TWO, tolerance=2e-4)
    yield export("ridge_classifier", linear_model.RidgeClassifier(), THREE, DECISIONS)
    yield export("linear_three_targets", linear_model.LinearRegression(), THREE_TARGETS)
    yield export("lasso", linear_model.Lasso(0.1, fit_intercept=False), ONE_TARGET)
    positive = replace(ONE_TARGET, y=abs(ONE_TARGET.y))
    yield export("poisson", linear_model.PoissonRegressor(), positive)
    yield export("linear_discriminant", discriminant_analysis.LinearDiscriminantAnalysis(), THREE)
    yield export("partial_least_squares", cross_decomposition.PLSRegression(), THREE_TARGETS)


def support_vector_machines() -> Iterator[Export]:
    yield export("svc_probabilities", svm.SVC(probability=True), SIX.named())
    yield export("svc_two_classes", svm.SVC(kernel="poly", coef0=1, probability=True), TWO)
    yield export("svc_votes", svm.SVC(kernel="sigmoid"), THREE, DECISIONS)
    yield export("nu_svc", svm.NuSVC(kernel="linear"), TWO, "predict")
    far = replace(ONE_TARGET, x=ONE_TARGET.x + 4096, unseen=ONE_TARGET.unseen + 4096)
    yield export("svr_far_from_zero", svm.SVR(), far, tolerance=1e-3)
    yield export("nu_svr", svm.NuSVR(kernel="poly", degree=2), ONE_TARGET)
    yield export("one_class_svm", svm.OneClassSVM(), TWO, DECISIONS)
    yield export("linear_svc", svm.LinearSVC(), THREE, DECISIONS)


def other_predictors() -> Iterator[Export]:
    yield export("gaussian_bayes", naive_bayes.GaussianNB(), THREE.named())
    yield export("multinomial_bayes", naive_bayes.MultinomialNB(), THREE.counts())
    yield export("bernoulli_bayes", naive_bayes.BernoulliNB(), TWO)
    yield export("neighbours", neighbors.KNeighborsClassifier(), THREE)
    yield export("neighbours_cdist", neighbors.KNeighborsRegressor(), ONE_TARGET, optim="cdist")
    yield export("local_outliers", neighbors.LocalOutlierFactor(novelty=True), TWO, DECISIONS)
    yield export("perceptron", neural_network.MLPClassifier((16,), max_iter=30), THREE)
    yield export("mixture", mixture.GaussianMixture(3, reg_covar=0.1), THREE)
    process = gaussian_process.GaussianProcessRegressor(alpha=0.1, optimizer=None)
    yield export("gaussian_process_float64", process, ONE_TARGET.as_type(float), tolerance=1e-9)
    yield export("k_means", cluster.KMeans(4), THREE, "predict transform")


def combinations() -> Iterator[Export]:
    logistic, bayes = linear_model.LogisticRegression(), naive_bayes.GaussianNB()
    members = [("logistic", logistic), ("tree", tree.DecisionTreeClassifier(max_depth=3))]
    voting = ensemble.VotingClassifier(members, voting="soft", flatten_transform=False)
    yield export("voting", voting, THREE.named())
    yield export("stacking", ensemble.StackingClassifier(members, cv=2), THREE)
    yield export("calibrated", calibration.CalibratedClassifierCV(bayes, cv=2), THREE)
    yield export("one_against_rest", multiclass.OneVsRestClassifier(logistic), THREE)
    yield export("multi_output", multioutput.MultiOutputRegressor(svm.SVR()), THREE_TARGETS)
    labels = replace(THREE_TARGETS, y=(THREE_TARGETS.y > 0).astype(np.int64))
    several = multioutput.MultiOutputClassifier(logistic)
    yield export("multi_output_classifier", several, labels, zipmap=False)


def transformers() -> Iterator[Export]:
    yield export("pca", decomposition.PCA(3, whiten=True), THREE)
    yield export("standard_scaler", preprocessing.StandardScaler(), THREE)
    yield export("robust_scaler", preprocessing.RobustScaler(), THREE)
    yield export("normalizer", preprocessing.Normalizer(), THREE)
    yield export("binarizer", preprocessing.Binarizer(threshold=0.5), THREE)
    yield export("imputer", impute.SimpleImputer(strategy="median"), THREE.with_gaps())
    yield export("bins", preprocessing.KBinsDiscretizer(encode="onehot-dense"), THREE)
    yield export("polynomial_features", preprocessing.PolynomialFeatures(), THREE)
    yield export("best_features", feature_selection.SelectKBest(k=3), THREE)
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore")
    yield export("one_hot_integers", one_hot, THREE.counts().as_type(np.int64))


def exports() -> Iterator[Export]:
    yield from trees()
    yield from linear_models()
    yield from support_vector_machines()
    yield from other_predictors()
    yield from combinations()
    yield from transformers()
