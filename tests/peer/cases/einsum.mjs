import { agree } from "../cases.mjs";
import { uniform } from "../tensors.mjs";

for (const [equation, ...shapes] of [
  ["ji", [2, 3]],
  ["ii", [4, 4]],
  ["iji->ji", [3, 2, 3]],
  ["ijk->j", [2, 3, 4]],
  ["i,j", [3], [4]],
  [",ij->ji", [], [2, 3]],
  ["ij,ij->", [3, 4], [3, 4]],
  ["aB,Bc", [2, 3], [3, 4]],
  ["iij,jkk->ik", [2, 2, 3], [3, 4, 4]],
  ["bqhd, bkhd -> bhqk", [2, 3, 4, 5], [2, 6, 4, 5]],
  ["abc,cd->d", [2, 3, 4], [4, 5]],
  ["...ij,...jk", [2, 1, 3, 4], [1, 5, 4, 2]],
  ["i...j,j...->...i", [3, 2, 4], [4, 2]],
  ["bij,bjk->bik", [1, 3, 4], [2, 4, 5]],
  ["bi,oij,bj->bo", [2, 3], [5, 3, 4], [2, 4]],
  ["ij,jk,kl,li->", [2, 3], [3, 4], [4, 5], [5, 2]],
]) {
  for (const type of ["float32", "int64"]) {
    const inputs = shapes.map((shape) => uniform(type, shape, 1, 9));
    agree("Einsum", type, { inputs, attributes: { equation }, outputs: [type] });
  }
}
