import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { testImageClassifier } from "./image_classifier.mjs";

testImageClassifier("ResNet-50", await hubFolders.resnet());
