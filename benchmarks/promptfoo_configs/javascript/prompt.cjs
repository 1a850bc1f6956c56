module.exports = ({ vars }) => `About ${vars.topic}`;
