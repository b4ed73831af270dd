"""Photographs that come inside scikit-image's package, both under CC0."""

import skimage.data

# Chelsea the cat, by Stefan van der Walt.
CAT = skimage.data.chelsea()
# A cup of coffee, by Rachel Michetti, courtesy of Pikolo Espresso Bar.
COFFEE = skimage.data.coffee()
