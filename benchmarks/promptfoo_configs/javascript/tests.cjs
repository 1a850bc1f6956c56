module.exports = async () => [{ vars: { topic: "cards" }, assert: [{ type: "contains", value: "cards" }] }];
