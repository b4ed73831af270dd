// A folder stays small enough to be taken in at a glance.
import { posix } from "node:path";

const mostFiles = 30;
const limited = /^(src|kernels|web)\//;

/**
 * Describes each folder that holds too many files. Those of its subfolders do not count.
 * @param {string[]} files Paths from the root.
 */
export function folderSizeViolations(files) {
  const folders = files.filter((file) => limited.test(file)).map((file) => posix.dirname(file));
  return [...new Set(folders)].flatMap((folder) => {
    const count = folders.filter((each) => each === folder).length;
    if (count <= mostFiles) return [];
    return `${folder}/ holds ${count} files, over the limit of ${mostFiles}; split it by topic`;
  });
}
