// Numbered ids can collide, and who then wins depends on the folder of the build. The build is
// committed, and has to come out the same everywhere.
module.exports = { optimization: { moduleIds: "named", chunkIds: "named" } };
