import tensorflow as tf

x, y = tf.random.normal([32, 8]), tf.random.normal([32])
weights = tf.Variable(tf.zeros([8, 1]))
for _ in range(100):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ weights - y) ** 2)
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
