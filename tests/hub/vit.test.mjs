import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { testImageClassifier } from "./image_classifier.mjs";

testImageClassifier("ViT-base", await hubFolders.vit());
